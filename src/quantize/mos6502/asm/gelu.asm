; GELU between -4 and 4, from the segments of `tables.gelu_segments`. Below them it is 0, and above them x.

% from "bytes.asm" import chain, copy, sign_byte
% from "products.asm" import aim, byte_product

% macro gelu(target, source)
%   set v = program.frame(item=1, segment=1, fraction=1)
%   set x, result = source.at("y"), target.at("y")
%   for name, content in tables.gelu_segments().items()
%       do program.table("gelu_" ~ name, content)
%   endfor
.scope
{{ v }}
        ldy #{{ source.count % 256 }}
_next:  dey
        clc
        lda {{ x[1] }}
        adc #{{ tables.GELU_SEGMENTS // 8 }}            ; x + 4
        sta _segment
%   for byte in x[2:]
        lda {{ byte }}
        adc #0
        bne _outside
%       if loop.last
        lda _segment
%       endif
%   endfor
        cmp #{{ tables.GELU_SEGMENTS // 4 }}
        bcc _inside
_outside:
        lda {{ x[-1] }}
        bmi _zero
        {{ copy(result, x) }}
        jmp _stored
_zero:  {{ copy(result, []) }}
        beq _stored                     ; always

; Four times the position is a segment in its high byte, and a fraction of 256 in its low one.
_inside:
        lda {{ x[0] }}
%   for _ in range(2)
        asl
        rol _segment
%   endfor
        ldx _segment
        eor gelu_flips,x
        {{ aim(0) }}
        sty _item
        ldy gelu_slopes,x
        sec
        {{ byte_product(0, "sta _fraction") }}
        tay
        lda _fraction
        cmp gelu_halves,x
        tya
        ldy _item
        adc gelu_bases,x
        sta {{ result[0] }}
        {{ chain("adc", result[1:2], ["gelu_bases+%d,x" % tables.GELU_SEGMENTS], []) }}
%   for to in result[2:]
%       if loop.first
        {{ sign_byte() }}
%       endif
        sta {{ to }}
%   endfor
_stored:
        tya
        bne _next
.scend
% endmacro
