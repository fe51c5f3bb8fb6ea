name: sample
steps: 128  # of each trajectory
samples: 16
temperature: 1.0
