; Arithmetic on numbers of any width, each a list of operands, low byte first. None of it touches X or Y.

; A shorter source is padded with zeros.
% macro copy(target, source)
%   for to in target
%       if loop.index0 <= source | length
        lda {{ source[loop.index0] | default("#0") }}
%       endif
        sta {{ to }}
%   endfor
% endmacro

; Turns the top byte of a signed number, just loaded into A, into $00 or $ff. Keeps the carry.
% macro sign_byte()
        ora #$7f
        bmi ^+4
        lda #0
% endmacro

% macro copy_signed(target, source)
        {{ copy(target[:source | length], source) }}
%   for to in target[source | length:]
%       if loop.first
        {{ sign_byte() }}
%       endif
        sta {{ to }}
%   endfor
% endmacro

; target = left <instruction> right, through the carry as it stands. Short operands are padded with zeros.
% macro chain(instruction, target, left, right)
%   for to in target
        lda {{ left[loop.index0] | default("#0") }}
        {{ instruction }} {{ right[loop.index0] | default("#0") }}
        sta {{ to }}
%   endfor
% endmacro

% macro add(target, left, right)
        clc
        {{ chain("adc", target, left, right) }}
% endmacro

% macro subtract(target, left, right)
        sec
        {{ chain("sbc", target, left, right) }}
% endmacro

% macro negate(target, source)
        {{ subtract(target, [], source) }}
% endmacro

; Adds the carry flag.
% macro carry_into(number)
%   if number
.scope
        bcc _carried
%       for byte in number
        inc {{ byte }}
%           if not loop.last
        bne _carried
%           endif
%       endfor
_carried:
.scend
%   endif
% endmacro

; total += amount, which is unsigned and no wider.
% macro accumulate(total, amount)
        {{ add(total[:amount | length], total, amount) }}
        {{ carry_into(total[amount | length:]) }}
% endmacro

; "a" may stand for a byte of the number.
% macro shift_left(number, first="asl")
%   for byte in number
        {{ first if loop.first else "rol" }} {{ "" if byte == "a" else byte }}
%   endfor
% endmacro

% macro shift_right(number, first="lsr")
%   for byte in number | reverse
        {{ first if loop.first else "ror" }} {{ "" if byte == "a" else byte }}
%   endfor
% endmacro

; After the last SBC of a signed subtraction, sets N to the sign of the true difference.
% macro true_sign()
        bvc ^+4
        eor #$80
% endmacro

; Sets N when left < right. Both are signed and of one width.
% macro compare_signed(left, right)
%   for byte in left
        lda {{ byte }}
        {{ "cmp" if loop.first else "sbc" }} {{ right[loop.index0] }}
%   endfor
        {{ true_sign() }}
% endmacro

; Sets the carry if dropping these low bytes rounds a number up. `sign` is a byte with the number's sign.
% macro rounding_carry(dropped, sign)
        lda #$7f
        cmp {{ sign }}                                  ; a negative number borrows 1, so its half rounds down
%   for byte in dropped
        lda {{ byte }}
        sbc #{{ "$80" if loop.last else "0" }}
%   endfor
% endmacro

; Clamps a signed number of five bytes or more to four.
% macro saturate(target, source)
.scope
        lda {{ source[3] }}
        {{ sign_byte() }}
%   for byte in source[4:]
        cmp {{ byte }}
        bne _overflow
%   endfor
        {{ copy(target, source) }}
        jmp _saturated
_overflow:
        lda {{ source[-1] }}
        {{ sign_byte() }}
        eor #$ff
%   for to in target[:3]
        sta {{ to }}
%   endfor
        eor #$80
        sta {{ target[3] }}
_saturated:
.scend
% endmacro

; Points at `address` + `index` * `stride`, for an index register below `count`.
% macro point_at_row(pointer, address, stride, count, index="x")
%   set table = program.row_addresses(address, stride, count)
        {{ copy(pointer, Vector(table, count, 2).at(index)) }}
% endmacro
