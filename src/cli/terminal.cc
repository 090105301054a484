#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "support/names.h"

namespace graphrw::cli {
namespace {

// A wait by the steady clock would need glibc 2.30.
using Clock = std::chrono::system_clock;

// One long name should not push every other row's columns off the screen.
constexpr size_t kWidestColumn = 72;
constexpr size_t kBarWidth = 30;

// For stdout and for stderr; null without a Recording.
thread_local std::pair<std::string*, std::string*> recorded;

absl::string_view Environment(const char* name) {
  return absl::NullSafeStringView(std::getenv(name));
}

bool IsTerminal(FILE* stream) { return isatty(fileno(stream)) && Environment("TERM") != "dumb"; }

std::string Styled(absl::string_view text, Style style, FILE* stream) {
  static constexpr std::array kCodes = {"", "1", "32", "1;31"};
  if (style == Style::kPlain || recorded.first != nullptr || !IsTerminal(stream) ||
      !Environment("NO_COLOR").empty()) {
    return std::string(text);
  }
  return absl::StrCat("\033[", kCodes[static_cast<int>(style)], "m", text, "\033[0m");
}

void PrintMessage(absl::string_view label, Style style, absl::string_view message) {
  std::string text = "graphrw: " + Styled(label, style, stderr) + " ";
  for (absl::string_view line : absl::StrSplit(message, '\n')) text += Printable(line) + "\n";
  if (recorded.second != nullptr) return absl::StrAppend(recorded.second, text);
  std::fflush(stdout);
  std::fputs(text.c_str(), stderr);
}

}  // namespace

Recording::Recording(std::string& results, std::string& messages)
    : outer_(std::exchange(recorded, {&results, &messages})) {}

Recording::~Recording() { recorded = outer_; }

void Write(absl::string_view text) {
  if (recorded.first != nullptr) return absl::StrAppend(recorded.first, text);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void PrintLine(absl::string_view text, Style style) {
  Write(Styled(Printable(text), style, stdout));
  Write("\n");
}

void PrintHeading(absl::string_view text) {
  Write("\n");
  PrintLine(text, Style::kHeading);
}

void PrintError(absl::string_view message) { PrintMessage("error:", Style::kBad, message); }

void PrintNote(absl::string_view message) { PrintMessage("note:", Style::kHeading, message); }

void Table::Print(absl::string_view indent) const {
  std::vector<size_t> widths(alignment_.size());
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= kWidestColumn) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const std::vector<std::string>& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], row[i].size()), ' ');
      const bool is_left = alignment_[i] == 'l';
      absl::StrAppend(&line, is_left ? "" : padding, row[i], is_left ? padding : "", "  ");
    }
    PrintLine(absl::StripTrailingAsciiWhitespace(line));
  }
}

Progress::Progress(const char* activity) : activity_(activity) {
  if (!IsTerminal(stderr)) return;
  watcher_.emplace([this](absl::string_view current, double share) {
    const std::lock_guard lock(mutex_);
    activity_ = std::string(current);
    share_ = share;
    return true;
  });
  thread_ = std::thread(&Progress::Show, this);
}

Progress::~Progress() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stops_ = true;
  }
  stop_requested_.notify_one();
  thread_.join();
}

void Progress::Show() {
  static const Clock::time_point start = Clock::now();
  std::unique_lock lock(mutex_);
  Clock::time_point next = std::max(start + std::chrono::seconds(1), Clock::now());
  bool has_shown = false;
  while (!stop_requested_.wait_until(lock, next, [this] { return stops_; })) {
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    std::string bar;
    if (share_ >= 0)
      bar = " [" + std::string(static_cast<size_t>(share_ * kBarWidth), '#') +
            std::string(kBarWidth - static_cast<size_t>(share_ * kBarWidth), '.') + "]";
    std::fprintf(stderr, "\r%s... %.1f s%s\033[K", activity_.c_str(), elapsed.count(), bar.c_str());
    has_shown = true;
    next = Clock::now() + std::chrono::milliseconds(100);
  }
  if (has_shown) std::fputs("\r\033[K", stderr);
}

}  // namespace graphrw::cli
