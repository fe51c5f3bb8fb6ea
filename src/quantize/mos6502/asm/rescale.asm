; The end of a linear layer: each sum, less the excess, is scaled by its power of two, rounded half away
; from zero, given its bias and stored. A shift puts the result on a byte boundary, so rounding drops
; whole bytes and leaves its verdict in the carry, which the bias addition then takes in.

% from "bytes.asm" import add, chain, rounding_carry, saturate, shift_left, shift_right, sign_byte, subtract

% macro rescale(layer, v, sums)
%   set weights = layer.weights
%   set row_sums = []
%   for plane in sums
%       do row_sums.append(plane ~ ",x")
%   endfor
.scope
        ldx #{{ weights.outputs - 1 }}
_next_output:
        {{ subtract(v.work[:sums | length], row_sums, v.excess) }}
        sta _sign
%   for byte in v.work[sums | length:]
%       if loop.first
        {{ sign_byte() }}
%       endif
        sta {{ byte }}
%   endfor
%   if weights.exponents
        {{ shift_by_exponent(layer, v) }}
%   else
%       for _ in range(layer.shifts[0])
        {{ shift_left(v.work) }}
%       endfor
%   endif
%   if layer.bias
        txa
        asl
        tay
%   endif
%   if layer.batches > 1
        stx _row
        txa
        clc
        adc _first_output
        tax
%   endif
        {{ rounding_carry(v.work[:layer.dropped], "_sign") }}
%   set result = v.work[layer.dropped:]
%   if layer.usage.clamps
        {{ add_bias(layer, result, result) }}
        {{ saturate(layer.target.at("x"), result) }}
%   else
        {{ add_bias(layer, layer.target.at("x"), result) }}
%   endif
%   if layer.batches > 1
        ldx _row
%   endif
        dex
        bpl _next_output
.scend
% endmacro

; Jumps back to the layer's `_next_batch` until all are done.
% macro next_batch(layer, v)
        {{ add(v.first_output, v.first_output, constant(layer.weights.outputs, 1)) }}
        inc _batch
        lda _batch
        cmp #{{ layer.batches }}
        bne _next_batch
% endmacro

% macro shift_by_exponent(layer, v)
.scope
%   if layer.weights.matrices > 1
        txa
        tay
        lda (_exponents),y
%   else
        lda {{ layer.weights.exponents }},x
%   endif
        clc
        adc #{{ 8 * layer.dropped }}
        beq _shifted
        tay
%   if layer.shifts | min < 0
        bpl _leftwards
        lda _sign                       ; bits are about to be lost, so a negative sum borrows its 1 now
        bpl _right
        {{ subtract(v.work, v.work, constant(1, 1)) }}
        lsr _sign
_right: lda {{ v.work[-1] }}
        asl
        {{ shift_right(v.work, first="ror") }}
        iny
        bne _right
        beq _shifted                    ; always
%   endif
_leftwards:
        lda {{ v.work[0] }}
_left:  {{ shift_left(["a"] + v.work[1:]) }}
        dey
        bne _left
        sta {{ v.work[0] }}
_shifted:
.scend
% endmacro

; target = value + carry + the bias that is Y bytes into its row
% macro add_bias(layer, target, value)
%   if not layer.bias
        {{ chain("adc", target, value, []) }}
%   else
%       set stacked = layer.weights.matrices > 1
%       set bias = ["(_biases),y"] * 2 if stacked else [layer.bias ~ ",y", layer.bias ~ "+1,y"]
        {{ chain("adc", target[:1], value, bias) }}
%       if stacked
        iny
%       endif
        {{ chain("adc", target[1:2], value[1:], bias[1:]) }}
%       if target | length > 2
        lda {{ bias[1] }}
        {{ sign_byte() }}
        sta _sign
        {{ chain("adc", target[2:], value[2:], ["_sign"] * (target | length)) }}
%       endif
%   endif
% endmacro
