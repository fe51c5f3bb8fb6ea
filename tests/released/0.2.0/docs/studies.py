from tictacmoe.studies import Lab, where

lab = Lab.load()  # or the path of a packet, model.json or checkpoint
silenced = {unit: lab.run(unit.dose(0)) for unit in lab.units}
blocks = where("train", "must_block")
unit = max(lab.units, key=lambda unit: silenced[unit].count(blocks)["broken"])
for fold in ("validation", "test"):
    counts = silenced[unit].count(where(fold, "must_block"))
    print(f"{unit} {fold}: {counts['broken']} of {counts['boards']}")
