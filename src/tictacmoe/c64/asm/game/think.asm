; Calling the engine. It may lie under the ROMs and use any of zero page, so both are set aside meanwhile.
; This is also the way to call it from a program of your own that needs BASIC or the KERNAL afterwards.

.alias port $01
.alias no_roms $35                      ; RAM everywhere, but for the I/O chips
.alias all_roms $37

start_engine:
        lda #<ignore_restore            ; the RESTORE key interrupts whatever the flags say
        sta $fffa
        lda #>ignore_restore
        sta $fffb
        jsr leave_system
        jsr {{ engine.init }}
        jmp rejoin_system

ignore_restore:
        rti

think:
.scope
        jsr leave_system
        ldx #8
_give:  lda squares,x
        sta {{ engine.board }},x
        dex
        bpl _give
        jsr {{ engine.entry }}
        lda {{ engine.move }}
        sta choice
        ldx #8
_take:  lda {{ engine.accepted }},x
        sta accepted,x
        dex
        bpl _take
        ldx #{{ shown_experts - 1 }}
_slot:  lda {{ engine[stages.routes.name] }},x
        sta routes,x
        lda {{ engine[stages.gates.name] }},x
        sta gates_low,x
        lda {{ engine[stages.gates.name] + stages.gates.count }},x
        sta gates_high,x
        dex
        bpl _slot
        jmp rejoin_system
.scend

leave_system:
.scope
        sei
        lda #no_roms
        sta port
        ldx #2
_save:  lda 0,x
        sta saved_zero_page,x
        inx
        bne _save
        rts
.scend

rejoin_system:
.scope
        ldx #2
_restore:
        lda saved_zero_page,x
        sta 0,x
        inx
        bne _restore
        lda #all_roms
        sta port
        cli
        rts
.scend
