name: search
guide: model          # or none: depth first, digits in rising order; uniform: all digits equally likely
order: best_first     # the model ranks all open branches; depth_first: only those of the newest node
propagation: singles  # naked and hidden singles; or naked
nodes: 64             # branches tried; null: no limit
root_steps: 32        # operator steps, at most 64
node_steps: 8         # at most 8
