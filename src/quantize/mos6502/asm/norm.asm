; Layer normalization of one row. Rounding half away from zero treats both signs alike, so after the
; mean comes off, the work is on magnitudes.

% from "bytes.asm" import accumulate, carry_into, chain, copy, copy_signed, negate
% from "bytes.asm" import shift_left, shift_right, subtract, true_sign
% from "divide.asm" import divide_by, fraction
% from "products.asm" import add_square, multiply_add, multiply_words
% from "sqrt.asm" import square_root

% macro layer_norm(norm)
%   set lanes = norm.source.count
%   set root_width = norm.variance_width // 2 + 1
%   set divisor_width = [(norm.divisor_bits + 7) // 8, 2] | max
%   set v = program.frame(
        lane=1, sign=1, mean=norm.source.width + 1, magnitude=[norm.source.width, divisor_width] | max,
        divisor=[root_width, divisor_width] | max, remainder=root_width, normal=2, weight=2, bias=4)
%   set centred_width = [(norm.centred_bits + 7) // 8, 2] | max
%   set centred = program.reserve(Vector(norm.target.name ~ "_centred", lanes, centred_width))
%   set signs = program.reserve(Vector(norm.target.name ~ "_signs", lanes, 1))
%   set squares = program.sums(1, norm.squares_width)
.scope
{{ v }}
        {{ find_mean(norm.source, v) }}

        {{ copy(squares, constant(norm.squares_start, 2)) }}
        ldx #{{ lanes - 1 }}
_next_square:
        stx _lane
        {{ centre(norm.source, v, signs) }}
        {{ copy(centred.at("x"), v.magnitude) }}
%   if norm.centred_bits < 16
        {{ add_square(squares, v.magnitude) }}
%   else
        {{ multiply_add(squares, v.magnitude[:centred.width], v.magnitude[:centred.width]) }}
%   endif
        ldx _lane
        dex
        bpl _next_square

        {{ divide_by(squares, lanes) }}
        {{ copy(v.divisor[root_width:], []) }}
        {{ square_root(v.divisor[:root_width], squares[:norm.variance_width], v.remainder) }}
        dec _divisor                    ; 4 * deviation, and next 2**headroom * deviation
%   if norm.headroom == 1
        {{ shift_right(v.divisor) }}
%   elif norm.headroom == 3
        {{ shift_left(v.divisor) }}
%   endif

        ldx #{{ lanes - 1 }}
_next_lane:
        stx _lane
        {{ copy(v.magnitude[:divisor_width], centred.at("x")) }}
        {{ fraction(v.normal, v.magnitude[:divisor_width], v.divisor[:divisor_width], 12 + norm.headroom,
                    full=norm.divisor_bits == 8 * divisor_width) }}
        {{ shift_right(v.normal) }}                     ; from Q12 to Q11, rounded
        {{ carry_into(v.normal) }}
        {{ scale(norm, v, signs) }}
        dex
        bpl _next_lane
.scend
% endmacro

% macro find_mean(source, v)
%   set x = source.at("x")
.scope
        {{ copy(v.mean, []) }}
        ldx #{{ source.count - 1 }}
_next:  {{ accumulate(v.mean, x) }}
        lda {{ x[-1] }}
        bpl ^+4
        dec {{ v.mean[-1] }}                            ; extends the sign
        dex
        bpl _next
        lda {{ v.mean[-1] }}
        sta _sign
        bpl _divide
        {{ negate(v.mean, v.mean) }}
_divide:
        {{ accumulate(v.mean, constant(source.count // 2, 1)) }}
        {{ divide_by(v.mean, source.count) }}
        lda _sign
        bpl _found
        {{ negate(v.mean[:-1], v.mean) }}
_found:
.scend
% endmacro

; The sign and magnitude of lane X less the mean.
% macro centre(source, v, signs)
%   set magnitude = v.magnitude[:source.width]
.scope
        {{ subtract(magnitude, source.at("x"), v.mean) }}
        {{ true_sign() }}
        sta {{ signs.name }},x
        bpl _centred
        {{ negate(magnitude, magnitude) }}
_centred:
.scend
% endmacro

; target[lane] = round(normal * weight / 2048) + bias. Leaves the lane in X.
% macro scale(norm, v, signs)
%   set product = program.sums(1, 4)
%   set weight, bias = [norm.weight ~ ",y", norm.weight ~ "+1,y"], [norm.bias ~ ",y", norm.bias ~ "+1,y"]
%   set result = norm.target.at("x")
.scope
        ldx _lane
        txa
        asl
        tay
        {{ copy_signed(v.bias[:norm.target.width], bias) }}
        {{ copy(v.weight, weight) }}
        bpl _signed
        {{ negate(v.weight, v.weight) }}
        lda #$80
_signed:
        eor {{ signs.name }},x
        sta _sign
        {{ multiply_words(product, v.normal, v.weight) }}
%   for _ in range(3)
        {{ shift_right(product[1:3] + ["a"]) }}         ; the last bit out rounds the product
%   endfor
        sta {{ product[3] }}
        ldx _lane
        lda _sign
        bmi _negative
        {{ chain("adc", result, v.bias, product[1:]) }}
        jmp _scaled
_negative:
        rol                             ; a borrow is the opposite of a carry
        eor #1
        lsr
        {{ chain("sbc", result, v.bias, product[1:]) }}
_scaled:
.scend
% endmacro
