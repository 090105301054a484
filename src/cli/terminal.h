// Writing to the user. Results go to stdout, and messages to stderr.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "graphrw/progress.h"

namespace graphrw::cli {

// Bytes for stdout, as they are.
void Write(absl::string_view text);

enum class Style { kPlain, kHeading, kGood, kBad };

// A line of stdout. Text from a model cannot drive the terminal, and a style shows only on one.
void PrintLine(absl::string_view text, Style style = Style::kPlain);
// A heading, after an empty line.
void PrintHeading(absl::string_view text);

// "graphrw: error: ...", on stderr. `message` may have several lines.
void PrintError(absl::string_view message);

// "graphrw: note: ...", on stderr.
void PrintNote(absl::string_view message);

// While it lives, what this thread would print goes, without colour, into these strings.
class Recording {
 public:
  Recording(std::string& results, std::string& messages);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

 private:
  std::pair<std::string*, std::string*> outer_;
};

// Rows whose columns line up.
class Table {
 public:
  // A letter for each column: `l` or `r`, to align it left or right.
  explicit Table(absl::string_view alignment) : alignment_(alignment) {}

  void Add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  void Print(absl::string_view indent = "  ") const;

 private:
  absl::string_view alignment_;
  std::vector<std::vector<std::string>> rows_;
};

// While it lives, and once the program has run for a second, shows `activity`, the time and a bar
// on a line of stderr. It does nothing unless that is a terminal.
class Progress {
 public:
  explicit Progress(const char* activity);
  ~Progress();

 private:
  void Show();

  std::mutex mutex_;
  std::condition_variable stop_requested_;
  bool stops_ = false;
  std::string activity_;
  double share_ = -1;
  std::optional<ProgressWatcher> watcher_;
  std::thread thread_;
};

}  // namespace graphrw::cli
