; The indexes of the highest scores, best first, and those scores. A tie goes to the lower index.

% from "bytes.asm" import compare_signed, copy

% macro top_k(indexes, chosen, scores)
%   set v = program.frame(slot=1, taken=scores.count)
.scope
{{ v }}
        {{ copy(v.slot + v.taken, []) }}
_next_slot:
        ldy #$ff                        ; the best so far: none
        ldx #{{ scores.count - 1 }}
_next_score:
        lda _taken,x
        bne _passed
        tya
        bmi _best
        {{ compare_signed(scores.at("x"), scores.at("y")) }}
        bmi _passed
_best:  txa
        tay
_passed:
        dex
        bpl _next_score
        stx _taken,y
        ldx _slot
        tya
        sta {{ indexes.name }},x
        {{ copy(chosen.at("x"), scores.at("y")) }}
        inx
        stx _slot
        cpx #{{ indexes.count }}
        bne _next_slot
.scend
% endmacro
