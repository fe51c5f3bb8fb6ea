; Two rows of values mixed by two Q15 probabilities, the larger first. These sum to 1, so
; first + p * (second - first) needs one product a lane. With p doubled, rounding drops two whole bytes.

% from "bytes.asm" import chain, copy, rounding_carry, subtract, true_sign
% from "products.asm" import add_product, aim

% macro blend(target, shares, values)
%   set v = program.frame(lane=1, share=2, gap=values.width)
%   set sum = program.sums(1, values.width + 2)
%   set first, second = values.at("x"), values.at("x", target.count)
.scope
{{ v }}
%   for byte in (0, 1)
        lda {{ shares.name }}+{{ 2 * byte + 1 }}
        {{ "rol" if byte else "asl" }}
        sta {{ v.share[byte] }}
        {{ aim(byte) }}
%   endfor
        ldx #{{ target.count - 1 }}
_next_lane:
        stx _lane
        {{ copy(sum[:2], []) }}
        {{ copy(sum[2:], first) }}
        {{ subtract(v.gap, second, first) }}
        {{ true_sign() }}
        bpl _multiply
        {{ subtract(sum[-2:], sum[-2:], v.share) }}     ; read as unsigned, a negative gap is too large
_multiply:
%   for byte in v.gap
        ldy {{ byte }}
        {{ add_product(sum[loop.index0:], 2) }}
%   endfor
        ldx _lane
        {{ rounding_carry(sum[:2], sum[-1]) }}
        {{ chain("adc", target.at("x"), sum[2:], []) }}
        dex
        bpl _next_lane
.scend
% endmacro
