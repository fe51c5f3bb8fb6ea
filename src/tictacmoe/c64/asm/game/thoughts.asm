; The panel that shows the net's last move: the experts that ran, their gates, and the squares it accepts.

% import "game/screen.asm" as screen with context

draw_thoughts:
% for slot in range(shown_experts)
%   set row = screen.ROUTER_ROW + 2 + (3 if shown_experts < 3 else 2) * slot
        {{ screen.move_to(row + 1, screen.PANEL_COLUMN, screen.PURPLE) }}
        ldx #{{ slot }}
        jsr draw_gate_bar
        {{ screen.print_at(row, 37, screen.WHITE, "   ") }}     ; the last line here may have been longer
        {{ screen.move_to(row, screen.PANEL_COLUMN, screen.WHITE) }}
        ldx #{{ slot }}
        jsr draw_expert
% endfor
.scope
        {{ screen.move_to(screen.ACCEPTED_ROW + 2, screen.PANEL_COLUMN + 1, screen.WHITE) }}
        ldx #0
_next_square:
        lda #{{ screen.DARK_GREY }}
        ldy accepted,x
        beq ^+4
        lda #{{ screen.GREEN }}
        sta ink
        txa
        clc
        adc #'1
        cpx choice
        bne ^+4
        ora #$80                        ; reverse video
        jsr put
        lda _gaps,x
        jsr skip
        inx
        cpx #9
        bne _next_square
        rts
_gaps:  .byte 2, 2, 73, 2, 2, 73, 2, 2, 0
.scend

; X: a route slot
draw_expert:
        lda #100
        jsr scale_gate
        pha
        {{ screen.print("EXPERT ") }}
        lda routes,x
        jsr print_number
        {{ screen.print(": ") }}
        pla
        jsr print_number
        {{ screen.print("%") }}
        rts

draw_gate_bar:
.scope
        lda #{{ screen.PANEL_WIDTH }}
        jsr scale_gate
        sta counter
        ldx #0
_next:  cpx counter
        bcc _lit
        lda #{{ screen.DARK_GREY }}
        sta ink
_lit:   lda #{{ codes("▄")[0] }}
        jsr put
        inx
        cpx #{{ screen.PANEL_WIDTH }}
        bne _next
        rts
.scend

; A = round(A * the Q15 gate of slot X). Keeps X.
scale_gate:
.scope
        tay
        lda #0
        sta number
        sta number+2
        lda #$40                        ; a half
        sta number+1
_add:   clc
        lda number
        adc gates_low,x
        sta number
        lda number+1
        adc gates_high,x
        sta number+1
        bcc ^+5
        inc number+2
        dey
        bne _add
        asl
        lda number+2
        rol
        rts
.scend
