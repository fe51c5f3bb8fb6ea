; Refuses a board with no move to make. With no complete line, any board on which X has as many marks as
; O, or one more, can be reached by play. Leaves the side to move in `side`: 0 for X, 1 for O.

run_validate:
.scope
        ldy #0                          ; X's marks less O's
        ldx #8
_count: lda board,x
        beq _counted
        iny
        cmp #2
        bcc _counted
        bne no_move                     ; not a mark
        dey
        dey
_counted:
        dex
        bpl _count
        cpy #2
        bcs no_move
        sty side

; X is 1 and O is 2, so three marks share a bit only when they are one player's.
% for a, b, c in LINES
        lda board+{{ a }}
        and board+{{ b }}
        and board+{{ c }}
        bne no_move
% endfor

        ldx #8
_find_empty:
        lda board,x
        beq _playable
        dex
        bpl _find_empty
        jmp no_move
_playable:
.scend
