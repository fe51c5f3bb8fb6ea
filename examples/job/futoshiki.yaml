# @package _global_
defaults:
  - constraints
  - _self_

kind: futoshiki
kind_file: examples/futoshiki.py
size: 5
