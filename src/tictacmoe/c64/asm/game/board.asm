; Drawing the board, and the parts of the screen that stay the same through a game.

% import "game/screen.asm" as screen with context
% set cell_gap, cell_rule = " " * screen.CELL_WIDTH, "─" * screen.CELL_WIDTH
% set glyphs = [["◥◣ ◢◤", " ◥█◤ ", " ◢█◣ ", "◢◤ ◥◣"], ["◢███◣", "█   █", "█   █", "◥███◤"]]

draw_screen:
.scope
        lda #{{ screen.BLACK }}
        sta $d020                       ; border
        sta $d021                       ; background
        lda #$15
        sta $d018                       ; capitals and graphics
        lda #$80
        sta $0291                       ; which Shift with the Commodore key must not change
        lda #32
        ldx #250
_blank:
% for quarter in range(4)
        sta {{ screen.address(0, 250 * quarter - 1) }},x
% endfor
        dex
        bne _blank

        {{ screen.print_at(0, screen.PANEL_COLUMN, screen.YELLOW, "TIC-TAC-MOE") }}
        {{ screen.print_at(1, screen.PANEL_COLUMN, screen.GREY, "{:,} WEIGHTS".format(parameters)) }}
        {{ screen.print_at(24, 1, screen.GREY, "1-9:MOVE  N:NEW GAME  X,O:PLAY AS X,O") }}
        {{ screen.print_at(screen.ROUTER_ROW, screen.PANEL_COLUMN, screen.YELLOW,
                           "ROUTER %d OF %d" % (shape.top_k, shape.experts)) }}
        {{ screen.print_at(screen.ACCEPTED_ROW, screen.PANEL_COLUMN, screen.YELLOW, "NET ACCEPTS") }}
        {{ screen.print_at(3, screen.PANEL_COLUMN, screen.WHITE, "YOU ARE ") }}
        ldx human
        lda mark_colours-1,x
        sta ink
        lda mark_letters-1,x
        jsr put

        {{ screen.move_to(screen.BOARD_ROW, screen.BOARD_COLUMN, screen.BLUE) }}
        ldx #{{ 3 * screen.CELL_HEIGHT + 2 }}
_next_row:
        cpx #{{ screen.CELL_HEIGHT + 1 }}
        beq _rule
        cpx #{{ 2 * screen.CELL_HEIGHT + 2 }}
        beq _rule
        {{ screen.print(([cell_gap] * 3) | join("│")) }}
        jmp _row_drawn
_rule:  {{ screen.print(([cell_rule] * 3) | join("┼")) }}
_row_drawn:
        lda #{{ 40 - 3 * screen.CELL_WIDTH - 2 }}
        jsr skip
        dex
        bne _next_row

        ldx #8
_next_key:
        lda #{{ screen.GREY }}
        jsr move_to_square
        lda #42                         ; the middle of the glyph
        jsr skip
        txa
        clc
        adc #'1
        jsr put
        dex
        bpl _next_key
        rts
.scend

; Redraws the three squares of `line` in white.
draw_line:
% for offset in range(3)
        ldy line
        ldx lines+{{ offset }},y
        lda #{{ screen.WHITE }}
        jsr draw_mark
% endfor
        rts

; X: a square with a mark on it
draw_square:
        ldy squares,x
        lda mark_colours-1,y
; The same, in the colour A.
draw_mark:
.scope
        jsr move_to_square
        lda squares,x
        ldx #0
        cmp #mark_x
        beq ^+4
        ldx #20
        lda #4
        sta counter
_next_row:
% for _ in range(5)
        lda glyphs,x
        jsr put
        inx
% endfor
        lda #35
        jsr skip
        dec counter
        bne _next_row
        rts
.scend

; Puts the cursor at the top left of square X's glyph, with the colour A. Keeps X.
move_to_square:
        sta ink
        lda square_lows,x
        sta cursor
        lda square_highs,x
        sta cursor+1
        rts

% for label, part in (("square_lows", "<"), ("square_highs", ">"))
{{ label }}:
%   for square in range(9)
        .byte {{ part }}{{ screen.address(screen.BOARD_ROW + 1 + square // 3 * (screen.CELL_HEIGHT + 1),
                                          screen.BOARD_COLUMN + 1 + square % 3 * (screen.CELL_WIDTH + 1)) }}
%   endfor
% endfor
mark_colours:
        .byte {{ screen.PINK }}, {{ screen.CYAN }}
mark_letters:
        .byte {{ codes("XO") | join(", ") }}
glyphs:
% for glyph in glyphs
        .byte {{ codes(glyph | join) | join(", ") }}
% endfor
