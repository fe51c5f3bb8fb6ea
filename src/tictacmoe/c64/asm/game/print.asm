; Writing screen codes, in the colour `ink`, at a cursor.

% import "game/screen.asm" as screen with context

.alias cursor $fb                       ; the four bytes of zero page that the ROMs leave free
.alias text $fd

; X, Y: the address on the screen; A: the colour
set_cursor:
        stx cursor
        sty cursor+1
        sta ink
        rts

; Writes A and moves right. Keeps X.
put:    ldy #0
        sta (cursor),y
        lda cursor+1
        pha
        eor #>[$0400 ^ $d800]           ; the same cell in colour RAM
        sta cursor+1
        lda ink
        sta (cursor),y
        pla
        sta cursor+1
        lda #1
; Moves A cells on.
skip:   clc
        adc cursor
        sta cursor
        bcc ^+4
        inc cursor+1
        rts

; Prints the bytes that follow the JSR, up to a zero, and returns after them. Keeps X.
print_inline:
.scope
        pla
        sta text
        pla
        sta text+1
_next:  inc text
        bne ^+4
        inc text+1
        ldy #0
        lda (text),y
        beq _done
        jsr put
        jmp _next
_done:  lda text+1
        pha
        lda text
        pha
        rts
.scend

; Prints A, from 0 to 100, with no leading zero.
print_number:
.scope
        ldx #0
_tens:  cmp #10
        bcc _units
        sbc #10
        inx
        bne _tens                       ; always
_units: pha
        txa
        beq _last
        jsr print_number
_last:  pla
        ora #'0
        jmp put
.scend

; Leaves the cursor at the start of the empty message line.
clear_message:
.scope
        lda #32
        ldx #39
_blank: sta {{ screen.address(screen.MESSAGE_ROW, 0) }},x
        dex
        bpl _blank
        {{ screen.move_to(screen.MESSAGE_ROW, 1, screen.WHITE) }}
        rts
.scend
