name: greedy
steps: 128
