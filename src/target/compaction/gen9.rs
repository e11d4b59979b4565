//! The compaction tables of Gen9 and Gen11. A test compares them with Intel's assembler.

use super::{Compaction, Form, Immediate, Moves, Table};

const CONTROL: Table = Table {
    index: &[(8, 5)],
    fields: &[(8, 1), (34, 1), (9, 2), (12, 12), (31, 1), (32, 2)],
    entries: &[
        0x2, 0x4000, 0x4001, 0x4002, 0x4003, 0x4004, 0x4005, 0x4007, 0x4008, 0x4009, 0x400d, 0x6000, 0x6001, 0x6002,
        0x6003, 0x6004, 0x6005, 0x6007, 0x6009, 0x600d, 0x6010, 0x6100, 0x8000, 0x8002, 0x8004, 0x8100, 0x16000,
        0x16010, 0x18000, 0x18100, 0x28000, 0x28100,
    ],
};
const TYPES: Table = Table {
    index: &[(13, 5)],
    fields: &[(35, 12), (89, 6), (61, 3)],
    entries: &[
        0x40001, 0x40040, 0x40041, 0x400c1, 0x4015d, 0x405dd, 0x40741, 0x40745, 0x4075d, 0x41041, 0x43040, 0x43041,
        0x45145, 0x47144, 0x47145, 0x5c75d, 0x5d71d, 0x5d75c, 0x5d75d, 0x5f75c, 0x40c, 0x4005d, 0x40145, 0x41040,
        0x45144, 0x47104, 0x49209, 0x5775d, 0x5f75d, 0x4f34c, 0x49248, 0x4b248,
    ],
};
const GEN11_TYPES: Table = Table {
    entries: &[
        0x40001, 0x40040, 0x40041, 0x400c1, 0x40165, 0x40be5, 0x40941, 0x40945, 0x40965, 0x41041, 0x43040, 0x43041,
        0x45145, 0x47144, 0x47145, 0x64965, 0x65925, 0x65964, 0x65965, 0x67964, 0x40c, 0x40065, 0x40145, 0x41040,
        0x45144, 0x47104, 0x49209, 0x6f965, 0x67965, 0x4f34c, 0x49248, 0x4b248,
    ],
    ..TYPES
};
const SUBREGISTERS: Table = Table {
    index: &[(18, 5)],
    fields: &[(48, 5), (64, 5), (96, 5)],
    entries: &[
        0x0, 0x1, 0x8, 0xf, 0x10, 0x80, 0x100, 0x180, 0x200, 0x210, 0x280, 0x1000, 0x1001, 0x1081, 0x1082, 0x1083,
        0x1084, 0x1087, 0x1088, 0x108e, 0x108f, 0x1180, 0x11e8, 0x2000, 0x2180, 0x3000, 0x3c87, 0x4000, 0x5000, 0x6000,
        0x7000, 0x701c,
    ],
};
const SRC0: Table = Table {
    index: &[(30, 5)],
    fields: &[(77, 12)],
    entries: &[
        0x0, 0x2, 0x10, 0x12, 0x18, 0x20, 0x28, 0x48, 0x50, 0x70, 0x78, 0x300, 0x302, 0x308, 0x310, 0x312, 0x320,
        0x328, 0x338, 0x340, 0x342, 0x348, 0x350, 0x360, 0x368, 0x370, 0x371, 0x378, 0x468, 0x469, 0x46a, 0x588,
    ],
};
const SRC1: Table = Table { index: &[(35, 5)], fields: &[(109, 12)], ..SRC0 };
const TERNARY_CONTROL: Table =
    Table { index: &[(8, 2)], fields: &[(8, 21), (32, 5)], entries: &[0x806001, 0x6001, 0x8001, 0x8021] };
const TERNARY_SOURCES: Table = Table {
    index: &[(10, 2)],
    fields: &[(37, 19), (65, 8), (86, 8), (107, 8), (83, 2), (104, 2), (125, 2)],
    entries: &[0x7272720f000, 0x7272720f002, 0x7272720f008, 0x7272720f020],
};

const BASIC: Moves = &[(0, 7, 0), (23, 1, 28), (24, 4, 24), (40, 8, 53), (48, 8, 69), (56, 8, 101)];
const TERNARY: Moves = &[
    (0, 7, 0),
    (12, 7, 56),
    (28, 1, 64),
    (30, 1, 30),
    (31, 1, 31),
    (32, 1, 85),
    (33, 1, 106),
    (34, 3, 73),
    (37, 3, 94),
    (40, 3, 115),
    (43, 7, 76),
    (50, 7, 97),
    (57, 7, 118),
];

pub const GEN9: Compaction = Compaction {
    basic: Form { moves: BASIC, tables: &[CONTROL, TYPES, SUBREGISTERS, SRC0, SRC1] },
    unary: None,
    ternary: Some(Form { moves: TERNARY, tables: &[TERNARY_CONTROL, TERNARY_SOURCES] }),
    systolic: None,
    immediate: Immediate::Signed,
};

pub const GEN11: Compaction = Compaction {
    basic: Form { moves: BASIC, tables: &[CONTROL, GEN11_TYPES, SUBREGISTERS, SRC0, SRC1] },
    ternary: None,
    ..GEN9
};
