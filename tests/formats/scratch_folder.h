// A folder of a test's own, and the files in it.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <string>

namespace graphrw {

inline std::string Contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// In place, as another program might.
inline void Overwrite(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

class InScratchFolder : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string Path(const std::string& name) const { return folder_ + "/" + name; }
  std::string Put(const std::string& name, const std::string& bytes) const {
    Overwrite(Path(name), bytes);
    return Path(name);
  }
  // A copy of one of the models in tests/formats/data.
  std::string Copy(const std::string& name) const {
    std::filesystem::copy("tests/formats/data/" + name, Path(name),
                          std::filesystem::copy_options::recursive);
    return Path(name);
  }
  std::set<std::string> Listing() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      names.insert(entry.path().filename());
    }
    return names;
  }

 private:
  std::string folder_ = testing::TempDir() + "graphrw-XXXXXX";
};

}  // namespace graphrw
