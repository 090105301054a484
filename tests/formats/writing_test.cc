// Output appears whole or not at all.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "formats/limits.h"
#include "formats/model_file.h"
#include "formats/scratch_folder.h"
#include "io/files.h"
#include "model/saving.h"
#include "model/serving_graph.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::ExitedWithCode;

constexpr int64_t kManyBlocks = 3'000'000;

// Its weights count up, and `on_piece` is told where each piece of them starts.
StoredModel Counting(
    int64_t size, const std::function<void(int64_t)>& on_piece = [](int64_t) {}) {
  StoredModel model;
  model.module = std::make_unique<Module>();
  model.module->graph.AddConstant(
      Tensor::Deferred(DType::kI32, {size}, 1, [=](int64_t first, int64_t count, void* out) {
        on_piece(first);
        std::iota(static_cast<int32_t*>(out), static_cast<int32_t*>(out) + count, first);
      }));
  model.module->graph.AssignNames();
  model.signatures = {{"serving_default", {}, {{"y", "Const"}}}};
  return model;
}

[[noreturn]] void ExitWith(const absl::Status& status) {
  std::cerr << status.message();
  _exit(status.ok() ? 0 : 1);
}

using Writing = InScratchFolder;

TEST_F(Writing, ComputesDeferredWeightsIntoTheFile) {
  const StoredModel model = Counting(kManyBlocks);
  const int64_t size = SaveModel(model, Path("m.pb")).value();
  const StoredModel copy = LoadModel(Path("m.pb")).value();
  EXPECT_EQ(copy.size_on_disk, size);
  EXPECT_TRUE(copy.module->graph.AllNodes()[0]->attrs() ==
              model.module->graph.AllNodes()[0]->attrs());
}

TEST_F(Writing, ReplacesItsOwnInput) {
  ASSERT_OK(SaveModel(Counting(kManyBlocks), Path("m.pb")));
  const std::string before = Contents(Path("m.pb"));
  EXPECT_OK(SaveModel(LoadModel(Path("m.pb")).value(), Path("m.pb")));
  EXPECT_TRUE(Contents(Path("m.pb")) == before);
  EXPECT_THAT(Listing(), ElementsAre("m.pb"));
}

TEST_F(Writing, LosesNothingWhenTheDiskFills) {
  const std::string folder = Copy("counter");
  const std::string before = Contents(folder + "/saved_model.pb");
  for (const std::string& path : {Put("m.pb", "old"), folder}) {
    auto write = [&] {
      std::signal(SIGXFSZ, SIG_IGN);
      const rlimit limit = {100'000, 100'000};
      setrlimit(RLIMIT_FSIZE, &limit);
      ExitWith(SaveModel(Counting(kManyBlocks), path).status());
    };
    EXPECT_EXIT(
        write(), ExitedWithCode(1),
        path + ": (variables/variables.data-00000-of-00001: )?cannot write it: File too large");
  }
  EXPECT_EQ(Contents(Path("m.pb")), "old");
  EXPECT_EQ(Contents(folder + "/saved_model.pb"), before);
  EXPECT_THAT(Listing(), ElementsAre("counter", "m.pb"));
  EXPECT_ERROR(WriteFile("/dev/full", "text"), "No space left");
}

TEST_F(Writing, LosesNothingWhenKilledHalfway) {
  const StoredModel model = Counting(kManyBlocks, [](int64_t first) {
    if (first > kManyBlocks / 2) raise(SIGKILL);
  });
  const std::string folder = Copy("counter");
  for (const std::string& path : {Put("m.pb", "old"), folder}) {
    EXPECT_EXIT(SaveModel(model, path).IgnoreError(), testing::KilledBySignal(SIGKILL), "");
  }
  EXPECT_EQ(Contents(Path("m.pb")), "old");
  EXPECT_EQ(LoadModel(folder).value().signatures.size(), 2);
}

TEST_F(Writing, LosesNothingWhenKilledInTheCheckpoint) {
  // The weights are read once for their checksum, and then again as they are written.
  const StoredModel model = Counting(kManyBlocks, [has_ended = false](int64_t first) mutable {
    const bool is_late = first > kManyBlocks / 2;
    if (has_ended && !is_late && first > 0) raise(SIGKILL);
    has_ended = has_ended || is_late;
  });
  const std::string folder = Copy("counter");
  EXPECT_EXIT(SaveModel(model, folder).IgnoreError(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(LoadModel(folder).value().signatures.size(), 2);
  EXPECT_THAT(Listing(), ElementsAre("counter"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}),
            std::distance(fs::directory_iterator("tests/formats/data/counter"), {}));
}

TEST_F(Writing, RespectsWhatIsNotWritable) {
  fs::permissions(Put("read_only", "old"), fs::perms(0444));
  auto write = [&](const std::string& name, int folder_mode) {
    constexpr uid_t kNobody = 65534;
    fs::permissions(Path(""), fs::perms(folder_mode));
    if (geteuid() == 0 && setuid(kNobody) != 0) _exit(2);
    ExitWith(WriteFile(Path(name), "new"));
  };
  EXPECT_EXIT(write("new", 0555), ExitedWithCode(1), "Permission denied");
  EXPECT_EXIT(write("read_only", 0777), ExitedWithCode(1), "Permission denied");
  EXPECT_EQ(Contents(Path("read_only")), "old");
}

TEST_F(Writing, MakesMissingFoldersAndRemovesThemOnFailure) {
  EXPECT_OK(WriteFile(Path("a/b/file"), "text"));
  EXPECT_OK(SaveModel(Counting(1), Path("a/c/d/1")));
  EXPECT_EQ(Contents(Path("a/b/file")), "text");
  EXPECT_OK(LoadModel(Path("a/c/d/1")));
  auto write = [&](const char* name) {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {100'000, 100'000};
    setrlimit(RLIMIT_FSIZE, &limit);
    ExitWith(SaveModel(Counting(kManyBlocks), Path(name)).status());
  };
  EXPECT_EXIT(write("x/y/m.pb"), ExitedWithCode(1), "");
  EXPECT_EXIT(write("x/y/folder"), ExitedWithCode(1), "");
  EXPECT_THAT(Listing(), ElementsAre("a"));
}

TEST_F(Writing, LeavesNothingBehindWhenInterrupted) {
  const std::string folder = Copy("counter");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGKILL}) {
    auto write = [&](const std::string& path) {
      std::signal(signal, SIG_DFL);
      CleanUpWhenInterrupted();
      const StoredModel model = Counting(kManyBlocks, [=](int64_t first) {
        if (first > kManyBlocks / 2) raise(signal);
      });
      SaveModel(model, path).IgnoreError();
    };
    EXPECT_EXIT(write(folder), testing::KilledBySignal(signal), "");
    EXPECT_EXIT(write(Path(signal == SIGKILL ? "new" : "deep/new")),
                testing::KilledBySignal(signal), "");
  }
  EXPECT_THAT(Listing(), ElementsAre("counter"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}),
            std::distance(fs::directory_iterator("tests/formats/data/counter"), {}));
}

TEST_F(Writing, WritesToANonBlockingSocket) {
  std::array<int, 2> ends = {};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const StoredModel model = Counting(kManyBlocks);
  std::thread writer([&] {
    EXPECT_OK(SaveModel(model, absl::StrCat("/dev/fd/", ends[0])));
    close(ends[0]);
  });
  const absl::StatusOr<StoredModel> copy = LoadModel(absl::StrCat("/dev/fd/", ends[1]));
  writer.join();
  close(ends[1]);
  ASSERT_OK(copy);
  EXPECT_GT(copy->size_on_disk, 4 * kManyBlocks);
}

TEST_F(Writing, RefusesTextThatCouldNotBeReadBack) {
  for (const char* name : {"m.grw", "m.pbtxt"}) {
    EXPECT_ERROR(SaveModel(Counting(1000), Path(name), {.most_text_bytes = 4000}), "read back");
  }
  EXPECT_THAT(Listing(), ElementsAre());
}

TEST_F(Writing, ALargeOnnxModelKeepsItsWeightsBesideIt) {
  const StoredModel model = ParseModel("y = Identity(const f32[5000])\noutput y").value();
  ASSERT_OK(SaveModel(model, Path("m.onnx"), {.most_onnx_bytes = 4000}));
  EXPECT_THAT(Listing(), ElementsAre("m.onnx", "m.onnx.data"));
  EXPECT_THAT(Contents(Path("m.onnx")), testing::HasSubstr("m.onnx.data"));
  EXPECT_LT(Contents(Path("m.onnx")).size(), 4000U);
}

TEST_F(Writing, FollowsLinksAndKeepsPermissions) {
  fs::permissions(Put("target", "old"), fs::perms(0640));
  fs::create_symlink("target", Path("link"));
  fs::create_symlink("loop", Path("loop"));
  ASSERT_OK(WriteFile(Path("link"), "new"));
  EXPECT_TRUE(fs::is_symlink(Path("link")));
  EXPECT_EQ(Contents(Path("target")), "new");
  EXPECT_EQ(fs::status(Path("target")).permissions(), fs::perms(0640));
  EXPECT_ERROR(WriteFile(Path("loop"), ""), "symbolic links");
}

TEST_F(Writing, WritesAGraphToAnOpenDescriptor) {
  const int file = open(Put("log", "start").c_str(), O_WRONLY | O_APPEND);
  const StoredModel model = Counting(5000);
  EXPECT_OK(SaveModel(model, absl::StrCat("/dev/fd/", file)));
  close(file);
  EXPECT_EQ(Contents(Path("log")), "start" + SerializeModel(model, Format::kBinaryGraph).value());
}

TEST_F(Writing, RefusesWhenItsInputHasChanged) {
  const int64_t size = SaveModel(Counting(100'000), Path("in.pb")).value();
  const StoredModel model = LoadModel(Path("in.pb")).value();
  fs::resize_file(Path("in.pb"), size - 1);
  EXPECT_ERROR(SaveModel(model, Path("out.pb")), "in.pb: it was changed");
  EXPECT_ERROR(SerializeModel(model, Format::kBinaryGraph), "in.pb: it was changed");
  EXPECT_THAT(Listing(), ElementsAre("in.pb"));

  auto read_weights = [&] {
    ExitWhenInputIsCutShort();
    fs::resize_file(Path("in.pb"), 0);
    std::cerr << model.module->graph.AllNodes()[0]->output()->constant()->IntAt(50'000);
  };
  EXPECT_EXIT(read_weights(), ExitedWithCode(1), "cut short");
}

TEST_F(Writing, RefusesOverTwoGibibytesBeforeComputingThem) {
  const StoredModel model = Counting(int64_t{1} << 29, [](int64_t first) { EXPECT_EQ(first, 0); });
  EXPECT_ERROR(SaveModel(model, Path("m.pb")), "2 GiB");
  EXPECT_THAT(Listing(), ElementsAre());
}

TEST_F(Writing, ChoosesTheFormatByName) {
  EXPECT_EQ(OutputFormat("m.PBTXT"), Format::kTextGraph);
  EXPECT_EQ(OutputFormat("m.grw"), Format::kTextForm);
  EXPECT_EQ(OutputFormat("m.graphdef"), Format::kBinaryGraph);
  EXPECT_EQ(OutputFormat("/dev/stdout"), Format::kBinaryGraph);
  for (const char* folder : {"m", "m-1.2", "m.small/"}) {
    EXPECT_EQ(OutputFormat(folder), Format::kSavedModel) << folder;
  }
  EXPECT_ERROR(SaveModel(Counting(1), Path("m.tflite")), "does not write .tflite");
  EXPECT_ERROR(SaveModel(Counting(1), Path("saved_model.pb")), "name its folder");
}

using Reading = InScratchFolder;

TEST_F(Reading, RefusesAFilePastTheLimit) {
  fs::resize_file(Put("huge", ""), kMaxMessageBytes + 1);
  EXPECT_ERROR(LoadModel(Path("huge")), "huge: it is larger than the limit");
  EXPECT_ERROR(ReadTextFile(Path("huge")), "huge: it is larger than the limit");
  EXPECT_ERROR(LoadModel(Path("absent.pb")), "absent.pb: cannot read it: No such file");
}

TEST_F(Reading, GivesTextAsIfItWereSavedCleanly) {
  EXPECT_EQ(ReadTextFile(Put("text", "\xEF\xBB\xBFx\r\ny\n")).value(), "x\ny\n");
}

}  // namespace
}  // namespace graphrw
