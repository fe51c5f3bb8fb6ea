; Publishes the logits, accepts the empty squares whose logit is 0 or more, maps them back to the caller's
; board, and takes the first in the tie order. With none accepted there is no move.

% from "bytes.asm" import copy_signed

run_choose:
.scope
        ldx symmetry
% for square in range(9)
        ldy symmetries+{{ square }},x
        {{ copy_signed(Number("logits+%d" % (4 * square), 4), stages.logits.item(square)) }}
        and #$80
        ora board,y
        beq ^+4
        lda #1
        eor #1
        sta accepted,y
% endfor

        ldx #0
_next_choice:
        ldy _tie_order,x
        lda accepted,y
        bne _chosen
        inx
        cpx #9
        bne _next_choice
        ldy #{{ NO_MOVE }}
_chosen:
        sty move
        rts

_tie_order:
        .byte {{ TIE_ORDER | join(", ") }}
.scend

; image[i] = board[symmetries[symmetry + i]]
symmetries:
% for permutation in SYMMETRIES
        .byte {{ permutation | join(", ") }}
% endfor
