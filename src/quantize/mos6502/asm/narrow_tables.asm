; Builds the tables of narrow_linear.asm, once the quarter squares are there.

% from "bytes.asm" import add, copy, subtract

% set digits = program.digits
% set v = program.frame(low=2, high=2, digit=2, first=2, product=2)
% for half in ("low", "high")
%   do program.pages("raised_" ~ half ~ "_table", 2)
%   do program.pages("multiples_" ~ half ~ "_table", digits | length)
% endfor

.scope
{{ v }}
; raised[n] = 16384 - q(n - 256), for n from 0 to 511.
        {{ copy(["raised_low_table", "raised_high_table"], []) }}
        ldx #0
_next_square:
% for first in (0, 255)
        {{ subtract(["raised_low_table+%d,x" % (first + 1), "raised_high_table+%d,x" % (first + 1)],
                    constant(tables.PRODUCT_LIFT, 2),
                    ["minus_low_table+%d,x" % first, "minus_high_table+%d,x" % first]) }}
% endfor
        inx
        bne _next_square

; A page for each digit: multiples[digit][w + 128] = digit * w.
        {{ copy(v.low + v.high, ["#0", "#>multiples_low_table", "#0", "#>multiples_high_table"]) }}
        {{ copy(v.digit + v.first, constant(digits.start, 2) + constant(-128 * digits.start, 2)) }}
        ldx #{{ digits | length }}
        ldy #0
_next_digit:
        {{ copy(v.product, v.first) }}
_next_weight:
        clc
% for pointer in (v.low, v.high)
        lda {{ v.product[loop.index0] }}
        sta ({{ pointer }}),y
        adc {{ v.digit[loop.index0] }}
        sta {{ v.product[loop.index0] }}
% endfor
        iny
        bne _next_weight
        inc _low+1
        inc _high+1
        {{ add(v.digit, v.digit, constant(1, 2)) }}
        {{ subtract(v.first, v.first, constant(128, 2)) }}
        dex
        bne _next_digit
.scend
