; The engine. Call `init` once. Then put nine marks at `board` and call `entry`, as often as you like.
; It calls no ROM and keeps nothing in zero page between calls.

% from "products.asm" import prepare_pointers

% for name, size in dict(board=9, move=1, logits=36, accepted=9, symmetry=1, side=1).items()
%   do program.reserve(Vector(name, size, 1))
% endfor
% for vector in stages.values()
%   do program.reserve(vector)
% endfor

init:   cld
        jmp build_tables

; Nothing of an earlier move is left behind.
no_move:
.scope
        lda #0
        ldx #{{ 36 + 9 - 1 }}                           ; `accepted` follows `logits`
_clear: sta logits,x
        dex
        bpl _clear
        lda #{{ NO_MOVE }}
        sta move
        rts
.scend

entry:  cld
% include "validate.asm"
% include "canonicalize.asm"
        {{ prepare_pointers() }}
% include shape.front_end ~ ".asm"
% include "tail.asm"
% include "choose.asm"
