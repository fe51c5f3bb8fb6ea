# An operator from operator_file=. Add its settings with a plus: +operator.width=32
name: ???
