; Rows of a table, picked by a vector of one-byte row numbers.

% from "bytes.asm" import copy, point_at_row

; target = bias + the sum of the picked rows. Both hold int16 codes, as in a packet.
% macro sum_rows(target, picks, table, rows, bias)
%   set v = program.frame(pointers=2 * picks.count, sum=3)
.scope
{{ v }}
%   for pick in range(picks.count)
        ldx {{ picks.name }}+{{ pick }}
        {{ point_at_row(v.pointers[2 * pick:][:2], table, 2 * target.count, rows) }}
%   endfor

        ldy #{{ 2 * target.count - 2 }}
_next_lane:
        ldx #0                          ; counts the carries out of the low bytes
        lda {{ bias }},y
        clc
%   for pick in range(picks.count)
        adc (_pointers+{{ 2 * pick }}),y
        bcc ^+4
        inx
        clc
%   endfor
        sta {{ v.sum[0] }}
        iny
        txa
%   if target.width > 2
        ldx #0                          ; the third byte: carries, less one for each negative term
%   endif
%   for pick in range(-1, picks.count)
%       set term = bias ~ ",y" if loop.first else "(_pointers+" ~ 2 * pick ~ "),y"
%       if not loop.first
        clc
%       endif
        adc {{ term }}
%       if target.width > 2
        bcc ^+3
        inx
        sta {{ v.sum[1] }}
        lda {{ term }}
        bpl ^+3
        dex
        lda {{ v.sum[1] }}
%       endif
%   endfor
        sta {{ v.sum[1] }}
%   if target.width > 2
        stx {{ v.sum[2] }}
%   endif
        tya
        lsr
        tax
        {{ copy(target.at("x"), v.sum) }}
        dey
        dey
        dey
        bpl _next_lane
.scend
% endmacro

; target[i, j] = table[picks[i], j], or table[picks[i], columns[j]]. Each row of the table is laid out as
; a vector of `length` numbers, as wide as the target's.
% macro copy_rows(target, picks, table, rows, length, columns=None)
%   set v = program.frame(pick=1, pointer=2)
%   set count = target.count // picks.count
.scope
{{ v }}
        ldy #{{ picks.count - 1 }}
        ldx #{{ target.count - 1 }}
_next_pick:
        sty _pick
        lda {{ picks.name }},y
        tay
        {{ point_at_row(v.pointer, table, length * target.width, rows, index="y") }}
%   for column in range(count - 1, -1, -1)
%       for to in target.at("x")
%           if not columns
        ldy #{{ column + loop.index0 * length }}
%           elif loop.first
        ldy {{ columns.name }}+{{ column }}
%           else
        tya
        clc
        adc #{{ length }}
        tay
%           endif
        lda (_pointer),y
        sta {{ to }}
%       endfor
        dex
%   endfor
        ldy _pick
        dey
        bpl _next_pick
.scend
% endmacro
