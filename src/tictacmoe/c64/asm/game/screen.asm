; The layout of the screen, and macros that write on it.

% set BLACK, WHITE, CYAN, PURPLE, YELLOW = 0, 1, 3, 4, 7
% set PINK, DARK_GREY, GREY, GREEN, BLUE = 10, 11, 12, 13, 14
% set BOARD_ROW, BOARD_COLUMN, CELL_HEIGHT, CELL_WIDTH = 0, 0, 6, 7
% set PANEL_COLUMN, PANEL_WIDTH, ROUTER_ROW, ACCEPTED_ROW = 25, 14, 5, 14
% set MESSAGE_ROW = 22

{% macro address(row, column) %}{{ 1024 + 40 * row + column }}{% endmacro %}

% macro move_to(row, column, colour)
        ldx #<{{ address(row, column) }}
        ldy #>{{ address(row, column) }}
        lda #{{ colour }}
        jsr set_cursor
% endmacro

% macro print(text)
        jsr print_inline
        .byte {{ codes(text) | join(", ") }}, 0
% endmacro

% macro print_at(row, column, colour, text)
        {{ move_to(row, column, colour) }}
        {{ print(text) }}
% endmacro

; Replaces the message line.
% macro say(text)
        jsr clear_message
        {{ print(text) }}
% endmacro
