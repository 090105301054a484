#include "cli/arrays.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cli/terminal.h"
#include "support/status.h"
#include "support/units.h"

namespace graphrw::cli {
namespace {

constexpr int64_t kElementsShown = 16;
constexpr size_t kLongestFileName = 200;

// A name from a model never leads out of the folder, or to another output's file.
std::string FileNameFor(absl::string_view name, std::set<std::string>& taken) {
  std::string stem(name.substr(0, kLongestFileName));
  std::replace_if(
      stem.begin(), stem.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
  std::string file = stem + ".npy";
  // Some file systems ignore letter case.
  for (int suffix = 2; !taken.insert(absl::AsciiStrToLower(file)).second; ++suffix) {
    file = absl::StrCat(stem, "-", suffix, ".npy");
  }
  return file;
}

// "0.5, 1, ...".
std::string FirstElements(const Tensor& tensor) {
  if (!tensor.is_plain() && tensor.dtype() != DType::kString) return "";
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.size(), kElementsShown); ++i) {
    Tensor element;
    if (tensor.is_plain()) {
      element = Tensor::Uninitialized(tensor.dtype(), {});
      tensor.Read(i, 1, element.mutable_data());
    } else {
      element = Tensor::Strings({}, {tensor.string_at(i)});
    }
    const std::string literal = PrintAttrValue(element);  // Like `f32[]{0.5}`.
    const size_t start = literal.find('{') + 1;
    absl::StrAppend(&text, i > 0 ? ", " : "", literal.substr(start, literal.size() - start - 1));
  }
  return tensor.size() > kElementsShown ? text + ", ..." : text;
}

}  // namespace

absl::Status SaveArrays(std::vector<Array>& arrays, const std::string& destination,
                        absl::Span<const std::string> spared_files) {
  RETURN_IF_ERROR(CheckExtension(destination, {".npy"}, "name a .npy file or a folder"));
  if (absl::EndsWithIgnoreCase(destination, ".npy") || IsStandardOutput(destination)) {
    if (arrays.size() != 1) {
      return Invalid(destination, ": the model has ", Counted(arrays.size(), "output"),
                     "; choose one with --outputs, or name a folder");
    }
    arrays[0].path = destination;
  } else {
    std::set<std::string> taken;
    for (Array& array : arrays) {
      array.path = std::filesystem::path(destination) / FileNameFor(array.name, taken);
    }
  }
  for (const Array& array : arrays) RETURN_IF_ERROR(CheckSpares(array.path, spared_files));
  for (const Array& array : arrays) RETURN_IF_ERROR(WriteNpy(array.value, array.path));
  return absl::OkStatus();
}

void PrintText(const std::vector<Array>& arrays, bool /*shows_all*/) {
  for (const auto& [name, value, path] : arrays) {
    PrintLine(absl::StrCat(name, " ", ToString(value.dtype(), Shape::Of(value.shape())),
                           path.empty() ? "" : " -> ", path),
              Style::kHeading);
    PrintLine("  " + FirstElements(value));
  }
}

}  // namespace graphrw::cli
