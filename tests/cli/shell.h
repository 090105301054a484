// Runs the real command, as a user would.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace graphrw {

struct Finished {
  int status = -1;
  std::string out;
  std::string err;
};

// Each test has a folder of its own, which holds `examples` and the example model as model.pb.
class Shell : public testing::Test {
 protected:
  Shell();
  ~Shell() override;

  // Runs `script` in bash, with graphrw and the example programs on the PATH.
  Finished Try(const std::string& script) const;
  // The same, for a script that has to succeed without a message. Returns what it printed.
  std::string Output(const std::string& script) const;
  nlohmann::json Json(const std::string& command) const;
  // Does it end with this status, no result, and a message that holds `part`?
  testing::AssertionResult Fails(const std::string& script, int status, const char* part) const;

  void Put(const std::string& name, const std::string& contents) const;
  std::string Get(const std::string& name) const;
  bool Exists(const std::string& name) const { return std::filesystem::exists(folder_ / name); }

 private:
  std::filesystem::path folder_;
};

}  // namespace graphrw
