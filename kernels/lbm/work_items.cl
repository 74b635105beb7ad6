// What all of an accelerator's entries have in common.

#define FLUID GLOBAL const real *fluid, INDEX fluid_offset

FUNCTION INDEX MyItem() { return GROUP_ID(0) * kGroupSize + LOCAL_ID(0); }
