// NumPy's .npz archives, which are zip files of .npy files.

#include <minizip/unzip.h>

#include <array>
#include <memory>

#include "absl/strings/strip.h"
#include "formats/limits.h"
#include "io/npy.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

absl::StatusOr<std::map<std::string, Tensor>> ReadArrays(unzFile archive) {
  std::map<std::string, Tensor> arrays;
  // An archive can unpack to a thousand times its size.
  uint64_t room = kMaxMessageBytes;
  for (int state = unzGoToFirstFile(archive); state != UNZ_END_OF_LIST_OF_FILE;
       state = unzGoToNextFile(archive)) {
    unz_file_info64 info = {};
    std::array<char, 4096> name = {};
    if (state != UNZ_OK ||
        unzGetCurrentFileInfo64(archive, &info, name.data(), name.size() - 1, nullptr, 0, nullptr,
                                0) != UNZ_OK ||
        unzOpenCurrentFile(archive) != UNZ_OK)
      return Invalid("the archive is damaged");
    if (info.uncompressed_size > room) return Invalid("its arrays take over 2 GiB");
    room -= info.uncompressed_size;
    std::string bytes(info.uncompressed_size, '\0');
    if (unzReadCurrentFile(archive, bytes.data(), bytes.size()) != std::ssize(bytes) ||
        unzCloseCurrentFile(archive) != UNZ_OK)
      return Invalid("the archive is damaged at ", Quoted(name.data()));
    absl::StatusOr<Tensor> array = ParseNpy(bytes);
    RETURN_IF_ERROR(At(Quoted(name.data()), array.status()));
    arrays[std::string(absl::StripSuffix(name.data(), ".npy"))] = *std::move(array);
  }
  return arrays;
}

}  // namespace

absl::StatusOr<std::map<std::string, Tensor>> ReadNpz(const std::string& path) {
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (archive == nullptr) return Invalid(path, ": it is not an .npz archive");
  absl::StatusOr<std::map<std::string, Tensor>> arrays = ReadArrays(archive.get());
  return arrays.ok() ? std::move(arrays) : At(path, arrays.status());
}

}  // namespace graphrw
