# @package _global_
# A 1,021-parameter mixture of experts, trained until its integer model plays perfectly.
task: tictacmoe.train.train
threads: 1  # the tensors are too small to share out

net:
  front_end: table  # or attention
  table_width: 16   # 1 to 64
  lanes: 8          # 2 to 16
  experts: 4        # 1 to 16
  hidden: 4         # units in each expert, 1 to 16
  top_k: 2          # 1 to experts

# Training and stopping see only the canonical boards that are in both lists.
data:
  folds: [0, 1, 2]  # 0 train, 1 validation, 2 test
  plies: [0, 1, 2, 3, 4, 5, 6, 7, 8]

optim:
  lr: 0.03
  weight_decay: 0.1
  cycle_steps: 1500  # the learning rate falls over this many steps, then restarts
  clip_norm: 0.3

loss:
  margin: 0.25   # every empty square's logit is pushed this far to its side of 0
  balance: 0.01  # weight of the load-balancing term

quantize:
  int8: []        # all, or names such as [readout.weight,expert_w1]; other matrices are int16
  fine_tune: 0.2  # the share of each cycle, at its end, in which training sees the int8 rounding

stop:
  margin: 64  # the least margin of the integer model, in Q11 (2048 is 1.0)
  check_every: 25

trainer:
  max_steps: 9000
  accelerator: cpu
