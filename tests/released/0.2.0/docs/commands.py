from gramrun.cli import compose
from gramrun.launch import launch

report = launch(compose("evaluate", ["decode=propagate", "splits=[weak_ood]", "out=runs/e0"]))
