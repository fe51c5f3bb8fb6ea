; The attention front end. An embedding or a value depends on one token and the side to move, and a score
; on two tokens and the side, so export tabulates those three. Everything after them is computed.

% from "add.asm" import add_vectors
% from "linear.asm" import linear
% from "rows.asm" import copy_rows
% from "softmax.asm" import softmax

% set rows = program.reserve(Vector("token_rows", 9, 1))

% macro look_up(stage, length, columns=None)
%   set table = program.table(stage ~ "_table", plan.token_table(stage))
        {{ copy_rows(stages[stage], rows, table, 2 * TOKENS, length, columns) }}
% endmacro

run_board_embedding:
.scope
        ldx #8
_next:  lda side
        beq ^+4
        lda #{{ TOKENS }}
        clc
        adc tokens,x
        sta token_rows,x
        dex
        bpl _next
.scend
        {{ look_up("board_embedding", shape.lanes) }}
run_board_value:
        {{ look_up("board_value", shape.lanes) }}
run_attention_scores:
        {{ look_up("attention_scores", TOKENS, columns=Vector("tokens", 9, 1)) }}
run_attention_probs:
        {{ softmax(stages.attention_probs, stages.attention_scores, 9) }}
run_attended:
        {{ linear(plan.mix(stages.attended, "attended", "attention_probs", "board_value")) }}
run_projected:
        {{ linear(plan.linear("projected", "projection.weight", "attended")) }}
run_attention_residual:
        {{ add_vectors(stages.attention_residual, stages.board_embedding, stages.projected,
                       plan.trace.usage.attention_residual.clamps) }}
