#include "client/formats/lettering.h"

#include <ft2build.h>
#include FT_FREETYPE_H

#include "base/text.h"

// The typeface's file, which CMake has found. A node may have no fonts, or hide them from a job.
asm(".pushsection .rodata\n"
    ".hidden kHetdTypeface, kHetdTypefaceEnd\n"
    ".global kHetdTypeface, kHetdTypefaceEnd\n"
    "kHetdTypeface: .incbin \"" HETD_TYPEFACE
    "\"\n"
    "kHetdTypefaceEnd:\n"
    ".popsection");
extern "C" const FT_Byte kHetdTypeface[], kHetdTypefaceEnd[];

namespace hetd::formats {

absl::StatusOr<Lettering> Lettering::Create() {
  FT_Library library = nullptr;
  if (FT_Init_FreeType(&library) != 0) return absl::InternalError("FreeType cannot start");
  Lettering lettering;
  lettering.library_.reset(library, FT_Done_FreeType);
  if (FT_New_Memory_Face(library, kHetdTypeface, kHetdTypefaceEnd - kHetdTypeface, 0,
                         &lettering.face_) != 0)
    return absl::InternalError("FreeType cannot read the typeface");
  return lettering;
}

Lettering::Line Lettering::Set(absl::string_view text, int size) const {
  constexpr int kUnitsInPixel = 64;
  Line line;
  FT_Set_Pixel_Sizes(face_, 0, size);
  while (!text.empty()) {
    const auto [code, bytes, is_valid] = Character::Of(text);
    text.remove_prefix(bytes);
    if (FT_Load_Char(face_, is_valid ? code : U'\uFFFD', FT_LOAD_RENDER | FT_LOAD_TARGET_LIGHT) !=
        0)
      continue;
    const FT_GlyphSlotRec& glyph = *face_->glyph;
    for (int row = 0; row < static_cast<int>(glyph.bitmap.rows); ++row) {
      for (int x = 0; x < static_cast<int>(glyph.bitmap.width); ++x) {
        line.dots.push_back({line.width + glyph.bitmap_left + x, glyph.bitmap_top - 1 - row,
                             glyph.bitmap.buffer[row * glyph.bitmap.pitch + x]});
      }
    }
    line.width += static_cast<int>(glyph.advance.x / kUnitsInPixel);
  }
  return line;
}

}  // namespace hetd::formats
