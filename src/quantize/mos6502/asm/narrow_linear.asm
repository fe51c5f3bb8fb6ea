; A faster linear layer for int8 weights, int16 values and 24-bit sums: see `Linear.narrow`.
;
; An input is 256 * high + low, with low from -127 to 128, and everything stays signed. low * w comes from
; quarter squares, raised by 16384 so that no partial sum is negative; the sums start that much lower.
; high * w is looked up whole, in the multiples of narrow_tables.asm. Y holds w + 128 throughout.

% from "bytes.asm" import chain, copy, rounding_carry, shift_left
% from "products.asm" import aim
% from "rescale.asm" import next_batch

% macro narrow_linear(layer)
%   set weights = layer.weights
%   set stacked = not weights.plain
%   set v = program.frame(
        low=1, high=1, multiples_low=2, multiples_high=2, plus_low=2, plus_high=2, minus_low=2, minus_high=2,
        batch=1, input=1, columns_left=1, first_output=1, first_exponent=1, first_bias=1)
%   set sums = program.sums(weights.outputs, 3)
%   set digits = program.use_multiples()
.scope
{{ v }}
        {{ copy([v.multiples_low[0], v.multiples_high[0]], []) }}
%   for pointer, table in (("plus", "minus"), ("minus", "raised"))
%       for half in ("low", "high")
        lda #>{{ table }}_{{ half }}_table
        sta _{{ pointer }}_{{ half }}+1
%       endfor
%   endfor
%   if stacked
        {{ copy(v.batch + v.input + v.first_output, []) }}
_next_batch:
        {{ choose_matrix(layer) }}
%   else
        ldx #{{ weights.inputs - 1 }}
%   endif
%   for start in constant(-tables.PRODUCT_LIFT * weights.inputs, 3)
        lda {{ start }}
%       set plane = sums[loop.index0]
%       for row in range(weights.outputs)
        sta {{ plane }}+{{ row }}
%       endfor
%   endfor

_next_column:                           ; X is the offset of its first weight
%   if stacked
        ldy _input
%   endif
        {{ add_column(layer, layer.source.at("y" if stacked else "x"), sums, digits) }}
%   if stacked
        inc _input
        txa
        adc #{{ weights.input_stride }}
        tax
        dec _columns_left
        bne _next_column
%   else
        dex
        bpl _next_column
%   endif

%   for row in range(weights.outputs)
        {{ finish(layer, row, sums) }}
%   endfor
%   if stacked
        {{ next_batch(layer, v) }}
%   endif
.scend
% endmacro

% macro choose_matrix(layer)
%   set weights = layer.weights
%   if layer.source.count == weights.inputs
        lda #0
        sta _input                      ; every batch has the same inputs
%   endif
        lda #{{ weights.inputs }}
        sta _columns_left
        ldx _batch
        ldy {{ layer.routes.name }},x
        lda {{ program.steps(weights.outputs, weights.matrices) }},y
        sta _first_exponent
        asl
        sta _first_bias
        ldx {{ program.steps(weights.outputs * weights.inputs, weights.matrices) }},y
% endmacro

; Adds the input `x` times the column at X. Keeps X, and clears the carry.
% macro add_column(layer, x, sums, digits)
.scope
        clc
        lda {{ x[0] }}
        adc #127
        {{ aim("", "_") }}
        lda {{ x[1] }}
        adc #0
        bne _has_high
        clc
%   call(s0, s1, s2) each_row(layer, sums)
        {{ low_product() }}
        tay
        {{ chain("adc", [s0], ["_low"], [s0]) }}
        tya
        {{ add_to_middle(s1, s2) }}
%   endcall
        jmp _added

; Past the table, its first or last row is added as often as it takes.
_too_high:
        sta _high
        cmp #{{ 128 - digits.start }}
        lda #{{ digits | length - 1 }}
        ldy #{{ digits[-1] }}
        bcc _take
        lda #0
        ldy #{{ digits.start % 256 }}
_take:  sty _low
        clc
        {{ aim_at_multiples() }}
        lda _high
        sec
        sbc _low
        sta _high
        clc
%       call(s0, s1, s2) each_row(layer, sums)
        {{ add_high_product(s1, s2) }}
%       endcall
        lda _high
        jmp _check

_has_high:
        sec
        sbc #{{ digits.start % 256 }}
_check: cmp #{{ digits | length }}
        bcs _too_high
        {{ aim_at_multiples() }}
%   call(s0, s1, s2) each_row(layer, sums)
        {{ low_product() }}
        {{ add_to_middle(s1, s2) }}
        {{ chain("adc", [s0], ["_low"], [s0]) }}
        {{ add_high_product(s1, s2) }}
%   endcall
_added:
.scend
% endmacro

; Runs the caller's block on each row's three bytes of sum, with its weight in Y.
% macro each_row(layer, sums)
%   for row in range(layer.weights.outputs)
        lda {{ layer.weights.codes }}+{{ row * layer.weights.output_stride }},x
        eor #$80
        tay
        {{ caller(sums[0] ~ "+" ~ row, sums[1] ~ "+" ~ row, sums[2] ~ "+" ~ row) }}
%   endfor
% endmacro

; A is a row of the multiples. The carry is clear before and after.
% macro aim_at_multiples()
        tay
        adc #>multiples_low_table
        sta _multiples_low+1
        tya
        adc #>multiples_high_table
        sta _multiples_high+1
% endmacro

; Leaves its high byte in A. It is at most 128, so the carry stays clear.
% macro low_product()
        lda (_plus_low),y
        adc (_minus_low),y
        sta _low
        lda (_plus_high),y
        adc (_minus_high),y
% endmacro

% macro add_to_middle(middle, top)
        adc {{ middle }}
        sta {{ middle }}
        bcc ^+5
        inc {{ top }}
        clc
% endmacro

% macro add_high_product(middle, top)
        {{ chain("adc", [middle, top], ["(_multiples_low),y", "(_multiples_high),y"], [middle, top]) }}
        clc
% endmacro

; Shifts a sum left until its exponent is -8, rounds its low byte away and adds the bias.
% macro finish(layer, row, sums)
%   set weights, stacked = layer.weights, not layer.weights.plain
%   set s0, s1, s2 = sums[0] ~ "+" ~ row, sums[1] ~ "+" ~ row, sums[2] ~ "+" ~ row
.scope
        lda {{ s2 }}
%   if stacked
        ldx _first_exponent
%   endif
        ldy {{ weights.exponents }}+{{ row }}{{ ",x" if stacked }}
        bne _test                       ; always
_shift: {{ shift_left([s0, s1, "a"]) }}
        dey
_test:  cpy #{{ -8 % 256 }}
        bne _shift
%   if stacked
        ldx _first_output
        ldy _first_bias
%   endif
        sta _high
        {{ rounding_carry([s0], s2) }}
%   for byte in (0, 1)
        lda {{ "_high" if byte else s1 }}
        adc {{ layer.bias }}+{{ 2 * row + byte }}{{ ",y" if stacked }}
        sta {{ layer.target.name }}+{{ row + byte * layer.target.count }}{{ ",x" if stacked }}
%   endfor
.scend
% endmacro
