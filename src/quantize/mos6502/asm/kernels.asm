; What a program's routines share: the multiplication of products.asm, and tables of row addresses.

% from "products.asm" import add_product

; plus[n] = q(n) and minus[n] = q(n - 255), for n from 0 to 510.
% for name in ("plus_low", "plus_high", "minus_low", "minus_high")
%   do program.pages(name ~ "_table", 2)
% endfor

; q(n + 1) = q(n) + ceil(n / 2), so the table is a running sum.
build_tables:
.scope
        ldx #0
        stx plus_low_table
        stx plus_high_table
% for page in (0, 1)
_page{{ page }}:
        txa
        {{ "sec" if page else "clc" }}
        ror                             ; floor(n / 2), and the carry rounds it up
        adc plus_low_table+{{ 256 * page }},x
        sta plus_low_table+{{ 256 * page + 1 }},x
        lda plus_high_table+{{ 256 * page }},x
        adc #0
        sta plus_high_table+{{ 256 * page + 1 }},x
        inx
%   if page
        cpx #255
%   endif
        bne _page{{ page }}
% endfor
        ldy #0                          ; X counts down from 255 as Y counts up
_mirror:
% for half in ("low", "high")
        lda plus_{{ half }}_table,y
        sta minus_{{ half }}_table,x
        sta minus_{{ half }}_table+255,y
% endfor
        dex
        iny
        bne _mirror
.scend
% if program.digits
%   include "narrow_tables.asm"
% endif
        rts

; sums[row] += multiplier * column[row] << 8 * position. Each is unrolled from the last row to the first,
; with an entry for every number of rows.
% for kernel, rows in program.products.items()
%   for row in range(rows - 1, -1, -1)
%       set sum = []
%       for plane in program.sums(rows, program.sum_width)[kernel.position:]
%           do sum.append(plane ~ "+" ~ row)
%       endfor
{{ kernel.label(row + 1) }}:
        ldy column+{{ row }}
%       set width = kernel.multiplier_width
        {{ add_product(sum if kernel.carries else sum[:width + 1], width) }}
%   endfor
        rts
% endfor

% for (first, stride, count), label in program.row_tables.items()
{{ label }}:
%   for part in "<>"
%       for row in range(count)
        .byte {{ part }}[{{ first }}+{{ row * stride }}]
%       endfor
%   endfor
% endfor
