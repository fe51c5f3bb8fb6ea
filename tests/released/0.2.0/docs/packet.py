from tictacmoe.loading import load_model

weight = load_model().to_packet().locate("expert_w2", (2, 2, 5))
print(weight.code, weight.exponent, weight.offset, hex(weight.address))
