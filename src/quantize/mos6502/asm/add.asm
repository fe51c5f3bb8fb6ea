; The sum of two vectors, clamped to int32 if any sum needs that.

% from "bytes.asm" import add, copy_signed, saturate

% macro add_vectors(target, left, right, clamps)
%   set width = 5 if clamps else target.width
%   set v = program.frame(left=width, right=width)
%   set operands = []
.scope
{{ v }}
        ldx #0
_next:
%   for vector, widened in ((left, v.left), (right, v.right))
%       if vector.width < width
        {{ copy_signed(widened, vector.at("x")) }}
%       endif
%       do operands.append(widened if vector.width < width else vector.at("x"))
%   endfor
%   if clamps
        {{ add(v.left, *operands) }}
        {{ saturate(target.at("x"), v.left) }}
%   else
        {{ add(target.at("x"), *operands) }}
%   endif
        inx
        cpx #{{ target.count % 256 }}
        bne _next
.scend
% endmacro
