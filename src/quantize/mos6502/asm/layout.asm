; The outline of every program: where its variables, tables and sections of code lie.

% for name, address in addresses.items()
.alias {{ name }} {{ address }}
% endfor

.data zero_page
.org {{ ZERO_PAGE_START }}
; Pointers into the quarter squares: see products.asm.
% for byte in (0, 1)
.space plus_low{{ byte }} 2
.space plus_high{{ byte }} 2
.space minus_low{{ byte }} 2
.space minus_high{{ byte }} 2
% endfor
.space product_low 1
.space product_middle 1
.space column {{ program.sum_rows }}
% for plane in range(program.sum_width)
.space sums{{ plane }} {{ program.sum_rows }}
% endfor
.space frame {{ frame_size }}
zero_page_end:
.checkpc $100

.data variables
.org variables
% for vector in vectors
.space {{ vector.name }} {{ vector.size }}
% endfor

.text
% for name, source in sections.items()
.org {{ name }}
{{ source }}
{{ name }}_end:
% endfor
