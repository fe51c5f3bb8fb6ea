; The floor of a square root, by the schoolbook method: two bits of the radicand give one of the root.

% from "bytes.asm" import chain, copy, shift_left

; Leaves 4 * root + 1 in `trial`, which is what the next step would subtract. `trial` and `remainder` need
; half the radicand's bytes and one more. Uses X, and the radicand as work space.
% macro square_root(trial, radicand, remainder)
        {{ copy(remainder, []) }}
        {{ copy(trial, constant(1, 1)) }}
%   for source in radicand | reverse
; Early steps work on fewer bytes.
%       set width = loop.index // 2 + 1
.scope
        ldx #4
_next_bit:
        lda {{ remainder[0] }}
%       for _ in range(2)
        {{ shift_left([source, "a"] + remainder[1:width]) }}
%       endfor
        sta {{ remainder[0] }}
        cmp {{ trial[0] }}
%       for byte in range(1, width)
        lda {{ remainder[byte] }}
        sbc {{ trial[byte] }}
%       endfor
        lda {{ trial[0] }}
        bcc _append
        {{ chain("sbc", remainder[:width], remainder, trial) }}
        lda {{ trial[0] }}
        ora #2                          ; the root's new bit
_append:
        eor #1
        sec
        {{ shift_left(["a"] + trial[1:width], first="rol") }}
        sta {{ trial[0] }}
        dex
        bne _next_bit
.scend
%   endfor
% endmacro
