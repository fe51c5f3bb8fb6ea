; The table front end.

% from "gelu.asm" import gelu
% from "rows.asm" import sum_rows

run_table_sum:
        {{ sum_rows(stages.table_sum, Vector("tokens", 9, 1), plan.codes("table.weight"), TOKENS,
                    plan.codes("table.bias")) }}
run_table_gelu:
        {{ gelu(stages.table_gelu, stages.table_sum) }}
