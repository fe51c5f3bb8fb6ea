; A matrix times a vector, a column at a time: each input is the multiplier of all its weights. This is the
; wide kernel, which takes any widths; narrow_linear.asm is faster where it applies.
;
; The product kernels are unsigned, so an input x is split into sign and magnitude, and the bits of a
; weight w are flipped to make it unsigned. With H = 2**(bits of w - 1):
;     x >= 0: flipping the top bit gives  w + H,     so x * w = |x| * flipped - |x| * H
;     x <  0: flipping the others gives  -w + H - 1, so x * w = |x| * flipped - |x| * H + |x|
; The excess is the same for every output, and comes off once, at the end.

% from "bytes.asm" import accumulate, add, carry_into, copy, negate, point_at_row, shift_right, subtract
% from "narrow_linear.asm" import narrow_linear
% from "products.asm" import each_pair
% from "rescale.asm" import next_batch, rescale

% macro linear(layer)
        {{ narrow_linear(layer) if program.roomy and layer.narrow else wide_linear(layer) }}
% endmacro

% macro wide_linear(layer)
%   set weights = layer.weights
%   set stacked = weights.matrices > 1
%   set total_width = layer.source.width + 1
%   set v = program.frame(
        batch=1, input=1, first_output=1, row=1, offset=1, flip=1, flip_top=1, sign=1,
        magnitude=layer.source.width, total=total_width, negatives=total_width,
        excess=[layer.sum_width, total_width + weights.width] | max, work=layer.work_width,
        codes=2 * stacked, exponents=2 * stacked, biases=2 * stacked)
%   set sums = program.sums(weights.outputs, layer.sum_width)
.scope
{{ v }}
        lda #0
        sta _batch
        sta _input
        sta _first_output
_next_batch:
%   if stacked
        {{ choose_matrix(layer, v) }}
%   endif
        lda #0
%   if layer.batches > 1 and layer.source.count == weights.inputs
        sta _input                      ; every batch has the same inputs
%   endif
%   for byte in v.total + v.negatives
        sta {{ byte }}
%   endfor
%   for plane in sums
%       for row in range(weights.outputs)
        sta {{ plane }}+{{ row }}
%       endfor
%   endfor
%   set reach = weights.inputs if stacked else 256 // weights.input_stride
; As many columns as X can index.
%   for first in range(0, weights.inputs, reach)
        {{ add_columns(layer, v, first, [reach, weights.inputs - first] | min) }}
%   endfor
        {{ find_excess(layer, v) }}
        {{ rescale(layer, v, sums) }}
%   if layer.batches > 1
        {{ next_batch(layer, v) }}
%   endif
.scend
% endmacro

% macro choose_matrix(layer, v)
%   set weights = layer.weights
        ldy _batch
        ldx {{ layer.routes.name }},y
        {{ point_at_row(v.codes, weights.codes, weights.inputs * weights.input_stride, weights.matrices) }}
        {{ point_at_row(v.exponents, weights.exponents, weights.outputs, weights.matrices) }}
%   if layer.bias
        {{ point_at_row(v.biases, layer.bias, 2 * weights.outputs, weights.matrices) }}
%   endif
% endmacro

% macro add_columns(layer, v, first, count)
%   set weights = layer.weights
%   set x = layer.source.at("y")
.scope
        lda #0
_next_column:
        sta _offset
        ldy _input
%   if layer.source.signed
        lda {{ x[-1] }}
        bpl _positive
        {{ negate(v.magnitude, x) }}
        {{ accumulate(v.negatives, v.magnitude) }}
        lda #$7f
        bne _split                      ; always
%   endif
_positive:
        clc
%   for byte in x
        lda {{ byte }}
        sta {{ v.magnitude[loop.index0] }}
        adc {{ v.total[loop.index0] }}
        sta {{ v.total[loop.index0] }}
%   endfor
        {{ carry_into(v.total[-1:]) }}
        lda #$80
_split: sta _flip_top
%   if weights.width > 1
        eor #$80
        sta _flip
%   endif
%   call(position, width) each_pair(v.magnitude)
%       for byte in range(weights.width)
        {{ load_column(weights, first, byte) }}
        jsr {{ program.product(width, position + byte, weights.outputs, layer.sum_width) }}
%       endfor
%   endcall
        inc _input
%   if weights.matrices > 1
        {{ accumulate(v.codes, constant(weights.input_stride, 1)) }}
%   endif
%   set step = 1 if weights.matrices > 1 else weights.input_stride
        lda _offset
        clc
        adc #{{ step }}
        cmp #{{ count * step % 256 }}
        bne _next_column
.scend
% endmacro

; One byte of each weight in the current column, flipped.
% macro load_column(weights, first, byte)
%   if weights.matrices == 1
        ldx _offset
%   endif
%   for row in range(weights.outputs)
%       set offset = first * weights.input_stride + row * weights.output_stride + byte * weights.byte_stride
%       if weights.matrices == 1
        lda {{ weights.codes }}+{{ offset }},x
%       else
        ldy #{{ offset }}
        lda (_codes),y
%       endif
        eor {{ "_flip_top" if byte == weights.width - 1 else "_flip" }}
        sta column+{{ row }}
%   endfor
% endmacro

; excess = H * (the sum of all magnitudes) - (the sum of the negative inputs' magnitudes)
% macro find_excess(layer, v)
%   if layer.source.signed
        {{ add(v.total, v.total, v.negatives) }}
%   endif
        {{ copy(v.excess, constant(0, layer.weights.width) + v.total) }}
        {{ shift_right(v.excess[layer.weights.width - 1:layer.weights.width + v.total | length]) }}
%   if layer.source.signed
        {{ subtract(v.excess[:layer.sum_width], v.excess, v.negatives) }}
%   endif
% endmacro
