name: interventions
doses: [0, 1, 2, 3, 4]  # quarters of an activation that remain
gate_tolerance: 4096    # how far the gates of matched boards may differ, out of 32768
min_cases: 3            # with fewer, a held-out claim is untested

# A component left at null is selected on the training fold. Units have names such as E1.h0.
anchor: null            # the unit whose loss most hurts anchor_task, relative to contrast_task
anchor_task: has_fork
contrast: null          # the other way round
contrast_task: must_block
lane: null              # the norm2_output lane whose halving most changes the anchor

# Lists of units to lesion together. null: anchor and contrast; anchor and next unit; the anchor's expert.
groups: null
