#include "cli/shell.h"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace graphrw {

namespace fs = std::filesystem;

Shell::Shell() {
  std::string pattern = fs::temp_directory_path() / "graphrw-test-XXXXXX";
  folder_ = mkdtemp(pattern.data());
  fs::copy("examples", folder_ / "examples");
  Output("graphrw convert examples/classifier.grw model.pb");
}

Shell::~Shell() { fs::remove_all(folder_); }

Finished Shell::Try(const std::string& script) const {
  const fs::path build = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  Put(".script", script);
  std::ostringstream command;
  command << "cd " << folder_ << " && PATH=" << build << ":" << build / "examples"
          << ":$PATH bash -e -o pipefail .script </dev/null >.out 2>.err";
  const int status = std::system(command.str().c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Get(".out"), Get(".err")};
}

std::string Shell::Output(const std::string& script) const {
  const Finished finished = Try(script);
  EXPECT_EQ(finished.status, 0) << script << "\n" << finished.out;
  EXPECT_EQ(finished.err, "") << script;
  return finished.out;
}

nlohmann::json Shell::Json(const std::string& command) const {
  return nlohmann::json::parse(Output(command + " --json"));
}

testing::AssertionResult Shell::Fails(const std::string& script, int status,
                                      const char* part) const {
  const Finished finished = Try(script);
  if (finished.status == status && finished.out.empty() &&
      finished.err.starts_with("graphrw: error: ") &&
      finished.err.find(part) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "exit " << finished.status << "\n"
                                     << finished.out << finished.err;
}

void Shell::Put(const std::string& name, const std::string& contents) const {
  std::ofstream(folder_ / name) << contents;
}

std::string Shell::Get(const std::string& name) const {
  std::ostringstream contents;
  contents << std::ifstream(folder_ / name).rdbuf();
  return contents.str();
}

}  // namespace graphrw
