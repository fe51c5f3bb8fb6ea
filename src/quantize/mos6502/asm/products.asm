; Multiplication by quarter squares: a * b = q(a + b) - q(a - b), where q(n) = floor(n * n / 4).
;
; Aiming four pointers at a byte `a` of the multiplier turns a * Y into four loads. That cost is paid once
; for a whole column of a matrix: the kernels in kernels.asm add multiplier * column[row] to sums[row].

% from "bytes.asm" import accumulate, carry_into

; Sets the pages of the pointers. Once a call is enough: aiming changes only their low bytes.
% macro prepare_pointers()
%   for pointer in ("plus_low", "plus_high", "minus_low", "minus_high")
        lda #>{{ pointer }}_table
        sta {{ pointer }}0+1
        sta {{ pointer }}1+1
%   endfor
% endmacro

; Makes A byte 0 or byte 1 of the multiplier. Keeps the carry.
% macro aim(byte, prefix="")
        sta {{ prefix }}plus_low{{ byte }}
        sta {{ prefix }}plus_high{{ byte }}
        eor #$ff
        sta {{ prefix }}minus_low{{ byte }}
        sta {{ prefix }}minus_high{{ byte }}
% endmacro

; That byte * Y, with the carry set before and after. `keep` takes the low byte from A; the high one stays.
% macro byte_product(byte, keep)
        lda (plus_low{{ byte }}),y
        sbc (minus_low{{ byte }}),y
        {{ keep }}
        lda (plus_high{{ byte }}),y
        sbc (minus_high{{ byte }}),y
% endmacro

; sum += the one or two aimed bytes * Y. Uses X and Y.
% macro add_product(sum, multiplier_width)
        sec
%   if multiplier_width == 1
        {{ byte_product(0, "tax") }}
        tay
        clc
        txa
%   else
        {{ byte_product(1, "sta product_middle") }}
        tax
        {{ byte_product(0, "sta product_low") }}
        clc
        adc product_middle
        tay
        bcc ^+4
        inx
        clc                             ; the product is product_low, Y, X
        lda product_low
%   endif
%   for byte in sum[:multiplier_width + 1]
        {{ ["", "tya", "txa"][loop.index0] }}
        adc {{ byte }}
        sta {{ byte }}
%   endfor
        {{ carry_into(sum[multiplier_width + 1:]) }}
% endmacro

; Aims at each pair of bytes of an unsigned multiplier, and runs the caller's block with the pair's position
; and how many of its bytes count. Zero bytes cost next to nothing.
% macro each_pair(multiplier)
%   for pair in multiplier | batch(2)
.scope
%       if pair | length == 2
        lda {{ pair[1] }}
        beq _one_byte
        {{ aim(1) }}
        lda {{ pair[0] }}
        {{ aim(0) }}
        {{ caller(2 * loop.index0, 2) }}
        jmp _added
%       endif
_one_byte:
        lda {{ pair[0] }}
        beq _added
        {{ aim(0) }}
        {{ caller(2 * loop.index0, 1) }}
_added:
.scend
%   endfor
% endmacro

; sum += left * right, both unsigned. Uses X and Y.
% macro multiply_add(sum, left, right)
%   call(position, width) each_pair(left)
%       for byte in right
        ldy {{ byte }}
        {{ add_product(sum[position + loop.index0:], width) }}
%       endfor
%   endcall
% endmacro

; sum += number * number, for a number below 2**15 and a sum of three bytes or more. Uses X and Y.
; With bytes a and b, that is a * a + 256 * a * 2b + 65536 * b * b, and n * n is q(2n).
% macro add_square(sum, number)
        lda {{ number[0] }}
        tay
        {{ aim(0) }}
        {{ accumulate(sum, ["(plus_low0),y", "(plus_high0),y"]) }}
        lda {{ number[1] }}
        asl
        tay
        {{ accumulate(sum[2:], ["plus_low_table,y", "plus_high_table,y"][:(sum | length) - 2]) }}
        {{ add_product(sum[1:], 1) }}
% endmacro

; Bytes 1 and 2 of a product of two unsigned words, with byte 3 in A. Byte 0 is work space. Uses X and Y.
% macro multiply_words(product, left, right)
%   for byte in (0, 1)
        lda {{ left[byte] }}
        {{ aim(byte) }}
%   endfor
        sec
        ldy {{ right[0] }}
        {{ byte_product(0, "") }}
        sta {{ product[1] }}
        {{ byte_product(1, "sta product_low") }}
        sta {{ product[2] }}
        ldy {{ right[1] }}
        {{ byte_product(0, "sta " ~ product[0]) }}
        sta product_middle
        {{ byte_product(1, "tax") }}
        tay
        clc
%   for low, high in (("product_low", "product_middle"), (product[0], None))
        lda {{ low }}
        adc {{ product[1] }}
        sta {{ product[1] }}
        {{ "lda " ~ high if high else "txa" }}
        adc {{ product[2] }}
        sta {{ product[2] }}
        bcc ^+4
        iny
        clc
%   endfor
        tya
% endmacro
