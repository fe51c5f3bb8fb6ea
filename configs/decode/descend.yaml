name: descend
steps: 128  # of Adam, on the logits
rate: 0.3
