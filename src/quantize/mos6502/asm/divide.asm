; Unsigned division, one bit of the quotient at a time.

% from "bytes.asm" import chain, shift_left, shift_right

; quotient = floor(2**bits * remainder / divisor), for remainder < divisor of one width, and bits <= 16.
; Only as many bytes of the quotient as the bits need are written. Uses X, and the remainder as work space.
; A divisor that may use its top bit is `full`: twice the remainder can then overflow.
% macro fraction(quotient, remainder, divisor, bits, full)
        lda {{ remainder[-1] }}                         ; the top byte lives in A
%   for byte in range((bits - 1) // 8, -1, -1)
%       set count = [bits - 8 * byte, 8] | min
%       if program.roomy
%           if count < 8
        ldx #0
        stx {{ quotient[byte] }}
%           endif
%           for _ in range(count)
        {{ next_bit(quotient[byte], remainder, divisor, full) }}
%           endfor
%       else
.scope
        ldx #{{ 2 ** (8 - count) }}
        stx {{ quotient[byte] }}                        ; this 1 falls out when the byte is complete
_next:  {{ next_bit(quotient[byte], remainder, divisor, full) }}
        bcc _next
.scend
%       endif
%   endfor
% endmacro

% macro next_bit(quotient, remainder, divisor, full)
.scope
        {{ shift_left(remainder[:-1] + ["a"]) }}
%   if full
        bcs _subtract
%   endif
        cmp {{ divisor[-1] }}
%   for lower in range((divisor | length) - 2, -1, -1)
        bcc _record
        bne _subtract
        ldx {{ remainder[lower] }}
        cpx {{ divisor[lower] }}
%   endfor
        bcc _record
_subtract:
        tax
        {{ chain("sbc", remainder[:-1], remainder, divisor) }}
        txa
        sbc {{ divisor[-1] }}
%   if full
        sec
%   endif
_record:
        rol {{ quotient }}
.scend
% endmacro

; number = floor(number / divisor), for a constant divisor below 128. Uses X.
% macro divide_by(number, divisor)
%   if divisor == 2 ** (divisor.bit_length() - 1)
        lda {{ number[-1] }}
%       for _ in range(divisor.bit_length() - 1)
        {{ shift_right(number[:-1] + ["a"]) }}
%       endfor
        sta {{ number[-1] }}
%   else
.scope
        lda #0                          ; the remainder
        ldx #{{ 8 * number | length }}
_next_bit:
        {{ shift_left(number + ["a"]) }}
        cmp #{{ divisor }}
        bcc _too_small
        sbc #{{ divisor }}
        inc {{ number[0] }}
_too_small:
        dex
        bne _next_bit
.scend
%   endif
% endmacro
