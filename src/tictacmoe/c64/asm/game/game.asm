; Tic-tac-toe against the engine. The game referees and draws; every move of the machine is the engine's.
; Its only ROM call is GETIN.

% from "game/screen.asm" import say with context

.alias getin $ffe4
.alias mark_x 1
.alias mark_o 2

.org {{ BASIC_START }}
        .word basic_end, 10
        .byte $9e, "2061", 0            ; 10 SYS2061
basic_end:
        .word 0

start:  jsr start_engine
        lda #mark_x
play_as:
        sta human
new_game:
.scope
        lda #0
        ldx #8
_clear: sta squares,x
        dex
        bpl _clear
        sta moves_made
        lda #mark_x
        sta mover
        jsr draw_screen
.scend

next_turn:
        lda mover
        cmp human
        beq humans_turn
        {{ say("THINKING...") }}
        jsr think
        jsr draw_thoughts
        ldx choice
        cpx #{{ NO_MOVE }}
        bne make_move
        {{ say("THE NET ACCEPTS NO SQUARE. YOU WIN!") }}
        jmp game_over

humans_turn:
.scope
        {{ say("YOUR MOVE.") }}
_ask:   jsr read_square
        lda squares,x
        beq make_move
        {{ say("THAT SQUARE IS TAKEN. TRY ANOTHER.") }}
        jmp _ask
.scend

; X: the square
make_move:
.scope
        lda mover
        sta squares,x
        jsr draw_square
        jsr find_line
        bcs _won
        lda mover
        eor #mark_x ^ mark_o
        sta mover
        inc moves_made
        lda moves_made
        cmp #9
        bne next_turn
        {{ say("A DRAW. PRESS N TO PLAY AGAIN.") }}
        jmp game_over
_won:   jsr draw_line
        lda mover
        cmp human
        beq _by_human
        {{ say("THE NET WINS. PRESS N TO PLAY AGAIN.") }}
        jmp game_over
_by_human:
        {{ say("YOU WIN! PRESS N TO PLAY AGAIN.") }}
.scend
game_over:
        jsr read_square
        jmp game_over

; Waits for a key. Returns 1 to 9 as a square in X; N, X and O start a new game instead of returning.
read_square:
.scope
        jsr getin
        ldx human
        cmp #'N
        beq _restart
        ldx #mark_x
        cmp #'X
        beq _restart
        ldx #mark_o
        cmp #'O
        beq _restart
        sec
        sbc #'1
        cmp #9
        bcs read_square
        tax
        rts
_restart:
        pla
        pla
        txa
        jmp play_as
.scend

; Sets the carry if a line is complete, with its offset in `lines` in `line`.
find_line:
.scope
        ldx #{{ 3 * (LINES | length - 1) }}
_next:  stx line
        lda #mark_x | mark_o
% for offset in range(3)
        ldy lines+{{ offset }},x
        and squares,y
% endfor
        cmp #1
        bcs _done
        dex
        dex
        dex
        bpl _next
_done:  rts
.scend

lines:
% for line in LINES
        .byte {{ line | join(", ") }}
% endfor

% include "game/think.asm"
% include "game/board.asm"
% include "game/thoughts.asm"
% include "game/print.asm"

game_end:
.data
.org game_end
.space squares 9
.space human 1                          ; the mark that the person plays
.space mover 1
.space moves_made 1
.space line 1
.space choice 1                         ; this and the next four are copied from the engine
.space accepted 9
.space routes {{ shown_experts }}
.space gates_low {{ shown_experts }}
.space gates_high {{ shown_experts }}
.space ink 1
.space counter 1
.space number 3
.space saved_zero_page 256
.checkpc {{ LIMIT }}
