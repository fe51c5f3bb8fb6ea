; From either front end to the logits: the readout, the router, the chosen experts and the head.

% from "add.asm" import add_vectors
% from "blend.asm" import blend
% from "gelu.asm" import gelu
% from "linear.asm" import linear
% from "norm.asm" import layer_norm
% from "softmax.asm" import softmax
% from "top_k.asm" import top_k

% set features = "table_gelu" if shape.front_end == "table" else "attention_residual"
% set route_scores = program.reserve(Vector("route_scores", shape.top_k, stages.router_scores.width))
% set mixed = program.reserve(Vector("mixed", shape.lanes, stages.expert_outputs.width))

run_readout_pre:
        {{ linear(plan.linear("readout_pre", "readout.weight", features, "readout.bias")) }}
run_readout_gelu:
        {{ gelu(stages.readout_gelu, stages.readout_pre) }}
run_norm2_output:
        {{ layer_norm(plan.norm("norm2_output", "norm2", "readout_gelu")) }}
run_router_scores:
        {{ linear(plan.linear("router_scores", "router.weight", "norm2_output", "router.bias")) }}
run_routes:
        {{ top_k(stages.routes, route_scores, stages.router_scores) }}
run_gates:
        {{ softmax(stages.gates, route_scores, shape.top_k) }}
run_expert_hidden_pre:
        {{ linear(plan.linear("expert_hidden_pre", "expert_w1", "norm2_output", "expert_b1")) }}
run_expert_hidden:
        {{ gelu(stages.expert_hidden, stages.expert_hidden_pre) }}
run_expert_outputs:
        {{ linear(plan.linear("expert_outputs", "expert_w2", "expert_hidden", "expert_b2")) }}
run_merged:
% if shape.top_k == 2
        {{ blend(mixed, stages.gates, stages.expert_outputs) }}
% else
        {{ linear(plan.mix(mixed, "merged", "gates", "expert_outputs")) }}
% endif
        {{ add_vectors(stages.merged, stages.readout_gelu, mixed, plan.trace.usage.merged.clamps) }}
run_logits:
        {{ linear(plan.linear("logits", "output.weight", "merged", "output.bias")) }}
