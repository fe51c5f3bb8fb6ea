name: propagate
