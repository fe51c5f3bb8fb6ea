# Shared by the jobs that score solvers.
puzzles: null  # a file or a list of files; null: the job's own sets
limit: null    # the first N puzzles of each set
solutions: 1   # different solutions to look for, for each puzzle
operator_file: null  # the Python file of an operator of your own
allow_changed_operator: false  # accept a file other than the one that the model was trained with

accelerator: auto
precision: auto  # 32-true or bf16-mixed; auto: bfloat16 where it is faster
compile: auto    # auto: where Inductor can build, and there is enough work to repay it
devices: 1       # processes on each node, which share out the puzzles
num_nodes: 1
