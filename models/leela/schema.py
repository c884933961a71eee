"""The protobuf messages of an Lc0 weights file.

The field numbers are those of Lc0's `net.proto`. Fields that inference does not need are omitted.
"""

from enum import IntEnum
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any  # The classes are created at run time.


class InputFormat(IntEnum):
    INPUT_UNKNOWN = 0
    INPUT_CLASSICAL_112_PLANE = 1
    INPUT_112_WITH_CASTLING_PLANE = 2
    INPUT_112_WITH_CANONICALIZATION = 3
    INPUT_112_WITH_CANONICALIZATION_HECTOPLIES = 4
    INPUT_112_WITH_CANONICALIZATION_V2 = 5
    INPUT_112_WITH_CANONICALIZATION_HECTOPLIES_ARMAGEDDON = 132
    INPUT_112_WITH_CANONICALIZATION_V2_ARMAGEDDON = 133


class Structure(IntEnum):
    NETWORK_UNKNOWN = 0
    NETWORK_CLASSICAL = 1
    NETWORK_SE = 2
    NETWORK_CLASSICAL_WITH_HEADFORMAT = 3
    NETWORK_SE_WITH_HEADFORMAT = 4
    NETWORK_ONNX = 5
    NETWORK_ATTENTIONBODY_WITH_HEADFORMAT = 6
    NETWORK_ATTENTIONBODY_WITH_MULTIHEADFORMAT = 7
    NETWORK_ATTENTIONBODY_V2 = 8
    NETWORK_AB_LEGACY_WITH_MULTIHEADFORMAT = 134


class Activation(IntEnum):
    DEFAULT = 0
    MISH = 1
    RELU = 2
    NONE = 3
    SELU = 6
    SWISH = 7
    RELU_2 = 8


class Encoding(IntEnum):
    LINEAR16 = 1
    FLOAT16 = 2
    BFLOAT16 = 3
    FLOAT32 = 4


# `name=number` is a Layer. `name:Type=number` has that type, and `Type*` is repeated. Enumerations
# are declared as integers, so that an unknown value is reported and not dropped.
_FIELDS_BY_MESSAGE = {
    "Net": "magic:fixed32=1 format:Format=4 weights:Weights=10",
    "Format": "weights_encoding:int32=1 network_format:NetworkFormat=2",
    "NetworkFormat": """input:int32=1 network:int32=3 policy:int32=4 value:int32=5
        moves_left:int32=6 default_activation:int32=7 smolgen_activation:int32=8
        ffn_activation:int32=9 input_embedding:int32=10""",
    "Layer": "min_val:float=1 max_val:float=2 params:bytes=3 encoding:int32=4",
    "Weights": """input:ConvBlock=1 residual:Residual*=2
        ip_emb_preproc_w=37 ip_emb_preproc_b=38 ip_emb_w=25 ip_emb_b=26
        ip_emb_ln_gammas=39 ip_emb_ln_betas=40 ip_mult_gate=33 ip_add_gate=34
        ip_emb_ffn:Ffn=41 ip_emb_ffn_ln_gammas=42 ip_emb_ffn_ln_betas=43
        encoder:EncoderLayer*=27 headcount:uint32=28 smolgen_w=35
        policy1:ConvBlock=11 policy:ConvBlock=3 ip_pol_w=4 ip_pol_b=5 ip2_pol_w=17 ip2_pol_b=18
        ip3_pol_w=19 ip3_pol_b=20 ip4_pol_w=22 pol_encoder:EncoderLayer*=21 pol_headcount:uint32=24
        value:ConvBlock=6 ip_val_w=29 ip_val_b=30 ip1_val_w=7 ip1_val_b=8 ip2_val_w=9 ip2_val_b=10
        moves_left:ConvBlock=12 ip_mov_w=31 ip_mov_b=32 ip1_mov_w=13 ip1_mov_b=14
        ip2_mov_w=15 ip2_mov_b=16 value_heads:ValueHeads=44 policy_heads:PolicyHeads=45""",
    "ConvBlock": "weights=1 biases=2 bn_means=3 bn_stddivs=4 bn_gammas=5 bn_betas=6",
    "Residual": "conv1:ConvBlock=1 conv2:ConvBlock=2 se:SeUnit=3",
    "SeUnit": "w1=1 b1=2 w2=3 b2=4",
    "EncoderLayer": "mha:Mha=1 ln1_gammas=2 ln1_betas=3 ffn:Ffn=4 ln2_gammas=5 ln2_betas=6",
    "Mha": """q_w=1 q_b=2 k_w=3 k_b=4 v_w=5 v_b=6 dense_w=7 dense_b=8 smolgen:Smolgen=9
        rpe_q=10 rpe_k=11 rpe_v=12""",
    "Smolgen": """compress=1 dense1_w=2 dense1_b=3 ln1_gammas=4 ln1_betas=5
        dense2_w=6 dense2_b=7 ln2_gammas=8 ln2_betas=9""",
    "Ffn": "dense1_w=1 dense1_b=2 dense2_w=3 dense2_b=4",
    "PolicyHeads": "ip_pol_w=1 ip_pol_b=2 vanilla:PolicyHead=3",
    "PolicyHead": """ip_pol_w=1 ip_pol_b=2 ip2_pol_w=3 ip2_pol_b=4 ip3_pol_w=5 ip3_pol_b=6
        ip4_pol_w=7 pol_encoder:EncoderLayer*=8 pol_headcount:uint32=9
        policy1:ConvBlock=10 policy:ConvBlock=11""",
    "ValueHeads": "winner:ValueHead=1",
    "ValueHead": """ip_val_w=1 ip_val_b=2 ip1_val_w=3 ip1_val_b=4 ip2_val_w=5 ip2_val_b=6
        value:ConvBlock=11""",
}


def _build_net_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="lc0.proto")
    for message_name, declarations in _FIELDS_BY_MESSAGE.items():
        message = file.message_type.add(name=message_name)
        for declaration in declarations.split():
            name_and_type, _, number = declaration.partition("=")
            name, _, type_name = name_and_type.partition(":")
            label = "LABEL_REPEATED" if type_name.endswith("*") else "LABEL_OPTIONAL"
            field = message.field.add(name=name, number=int(number), label=label)
            if type_name.islower():
                field.type = f"TYPE_{type_name.upper()}"
            else:
                field.type_name = type_name.rstrip("*") or "Layer"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Net"))


Net = _build_net_class()
