#include "io/npy.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "ir/text_form.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string Read(const std::string& type, const std::string& shape, const std::string& data,
                 const char* is_column_major = "False") {
  const std::string header = absl::StrCat(
      "{'descr': '", type, "', 'fortran_order': ", is_column_major, ", 'shape': ", shape, ", }\n");
  const auto tensor =
      ParseNpy("\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + data);
  return tensor.ok() ? PrintAttrValue(*tensor) : MessageOf(tensor);
}

TEST(Npy, ReadsEitherByteOrderAndElementOrder) {
  EXPECT_EQ(Read("<i2", "(2,)", "\1\0\0\1"s), "i16[2]{1,256}");
  EXPECT_EQ(Read(">i2", "(2,)", "\1\0\0\1"s), "i16[2]{256,1}");
  EXPECT_EQ(Read("|u1", "(2, 3)", "\1\4\2\5\3\6", "True"), "u8[2,3]{1,2,3,4,5,6}");
  EXPECT_EQ(Read(">c8", "()", "\x3F\x80\0\0\x40\0\0\0"s), "c64[]{(1,2)}");
}

TEST(Npy, ReadsStringsWithoutTheirPadding) {
  EXPECT_EQ(Read("|S2", "(2,)", "a\0bc"s), R"(string[2]{"a","bc"})");
  EXPECT_EQ(Read("<U3", "()", "\xE9\0\0\0\xAC\x20\0\0\0\0\0\0"s),
            PrintAttrValue(Tensor::Strings({}, {"é€"})));
}

TEST(Npy, RefusesWhatItCannotRead) {
  EXPECT_THAT(Read("<f4", "(2,)", "abcd"), HasSubstr("do not fit its shape [2]"));
  EXPECT_THAT(Read("<f4", "(4611686018427387904,)", ""), HasSubstr("do not fit"));
  EXPECT_THAT(Read("|O", "(1,)", ""), HasSubstr("Python objects"));
  EXPECT_THAT(Read("<f4", "(x,)", ""), HasSubstr("damaged"));
  EXPECT_ERROR(ParseNpy("PK\3\4"), ".npz");
}

TEST(Npy, WritesTheHeaderThatNumPyWrites) {
  const std::string bytes = SerializeNpy(Tensor::Splat(DType::kBF16, {2}, 1)).value();
  EXPECT_THAT(bytes, HasSubstr("{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }"));
  EXPECT_EQ(bytes.substr(127), "\n\0\0\x80\x3F\0\0\x80\x3F"s);
}

}  // namespace
}  // namespace graphrw
