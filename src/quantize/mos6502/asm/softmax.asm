; Softmax of each row, in Q15. The first best score takes what the others leave of 1, so it needs
; neither an exponential nor a division.

% from "bytes.asm" import accumulate, add, compare_signed, copy, shift_left, subtract
% from "divide.asm" import fraction
% from "products.asm" import multiply_add

% macro softmax(target, scores, length)
%   set v = program.frame(
        first=1, end=1, item=1, best=1, gap=scores.width, knot=2, drop=2,
        total=3, remainder=3, share=2, rest=2)
%   set shares = target.at("x")
.scope
{{ v }}
        ldx #0
_next_row:
        stx _first
        txa
        clc
        adc #{{ length }}
        sta _end
        {{ find_best(scores) }}

        {{ copy(v.total, constant(32768, 2)) }}
%   call each_other_item()
        {{ subtract(v.gap, scores.at("y"), scores.at("x")) }}
        {{ exponential(v, shares) }}
        {{ accumulate(v.total, shares) }}
%   endcall

        {{ copy(v.rest, constant(32768, 2)) }}
%   call each_other_item()
        {{ divide_by_total(v, shares) }}
        {{ subtract(v.rest, v.rest, shares) }}
%   endcall
        ldy _best
        {{ copy(target.at("y"), v.rest) }}
        cpx #{{ target.count % 256 }}
        bne _next_row
.scend
% endmacro

% macro find_best(scores)
.scope
_better:
        stx _best
        ldy _best
_next:  inx
        cpx _end
        beq _found
        {{ compare_signed(scores.at("y"), scores.at("x")) }}
        bpl _next
        bmi _better                     ; always
_found:
.scend
% endmacro

; Runs the caller's block with Y at the row's best item and X at each other one. The block keeps X.
% macro each_other_item()
.scope
        ldx _first
_next:  cpx _best
        beq _skip
        stx _item
        ldy _best
        {{ caller() }}
_skip:  inx
        cpx _end
        bne _next
.scend
% endmacro

; result = exp(-gap), between two knots. The curve falls, so the drop is rounded half down.
% macro exponential(v, result)
%   set product = program.sums(1, 3)
%   do program.table("exp_heights", tables.exp_heights())
.scope
%   for byte in v.gap[2:]
        lda {{ byte }}
        bne _vanishes
%   endfor
        lda {{ v.gap[1] }}
        cmp #{{ tables.EXP_KNOTS // 4 }}
        bcc _blend
_vanishes:
        {{ copy(result, []) }}
        jmp _blended
_blend: ldy #0
        sty _knot+1
%   for _ in range(2)
        {{ shift_left([v.gap[0], "a", v.knot[1]]) }}
%   endfor
        {{ shift_left(["a", v.knot[1]]) }}              ; two bytes a knot; gap's low byte is now the fraction
        sta _knot
        {{ add(v.knot, v.knot, ["#<exp_heights", "#>exp_heights"]) }}
        sec
%   for byte in (0, 1)
        ldy #{{ byte }}
        lda (_knot),y
        sta {{ v.share[byte] }}
        ldy #{{ byte + 2 }}
        sbc (_knot),y
        sta {{ v.drop[byte] }}
%   endfor
        {{ copy(product, constant(127, 1)) }}
        {{ multiply_add(product, v.drop, v.gap[:1]) }}
        ldx _item
        {{ subtract(result, v.share, product[1:]) }}
_blended:
.scend
% endmacro

; weight = floor(32768 * weight / total)
% macro divide_by_total(v, weight)
.scope
        {{ copy(v.remainder, weight) }}
        lda {{ v.total[2] }}
        bne _large_total
        lda {{ v.remainder[1] }}
        bne _large_weight
        sta {{ v.share[1] }}                            ; the total is at least 32768, so seven bits are zero
        lda {{ v.remainder[0] }}
        beq _zero
        lsr
        sta {{ v.remainder[1] }}
        lda #0
        ror
        sta {{ v.remainder[0] }}
        {{ fraction(v.share, v.remainder[:2], v.total[:2], 8, full=True) }}
        jmp _divided
_zero:  sta {{ v.share[0] }}
        jmp _divided
_large_weight:
        {{ fraction(v.share, v.remainder[:2], v.total[:2], 15, full=True) }}
        jmp _divided
_large_total:
        {{ fraction(v.share, v.remainder, v.total, 15, full=False) }}
_divided:
        ldx _item
        {{ copy(weight, v.share) }}
.scend
% endmacro
