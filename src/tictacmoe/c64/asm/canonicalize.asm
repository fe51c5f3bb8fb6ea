; Finds the smallest of the board's eight images. `symmetry` gets the offset in `symmetries` of the first
; permutation that gives it, and `tokens` gets 3 * square + mark for each of its squares.

% do program.reserve(Vector("tokens", 9, 1))

run_canonicalize:
.scope
        lda #0
        sta symmetry
% for permutation in SYMMETRIES[1:]
.scope
        ldx symmetry
; Equal so far means equal in the last square too.
%   for square in permutation[:-1]
; The centre never moves.
%       if square != 4
        ldy symmetries+{{ loop.index0 }},x
        lda board+{{ square }}
        cmp board,y
        bne _differs
%       endif
%   endfor
_differs:
        bcs _not_smaller
        lda #{{ 9 * loop.index }}
        sta symmetry
_not_smaller:
.scend
% endfor

        ldx symmetry
        clc
% for square in range(9)
        ldy symmetries+{{ square }},x
        lda board,y
        adc #{{ 3 * square }}
        sta tokens+{{ square }}
% endfor
.scend
