name: paths
doses: [0, 2]         # quarters of an activation or a weight that remain
gate_tolerance: 4096  # how far the gates of matched boards may differ, out of 32768
min_cases: 3          # with fewer, a unit cannot be selected and a held-out claim is untested

labels: [win, block]  # select a unit and a lane for each; also: fork, prevention
hints: []             # further units to lesion, fixed in advance: [E1.h0, E3.h3]
