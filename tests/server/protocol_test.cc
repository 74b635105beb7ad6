// hetd.v1 as a client without the SDK sees it.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <bit>
#include <csignal>
#include <map>
#include <random>
#include <thread>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mapping.h"
#include "base/unix_socket.h"
#include "gmock/gmock.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "gtest/gtest.h"
#include "hetd/v1/descriptors.pb.h"
#include "hetd/v1/graph.pb.h"
#include "hetd/v1/hetd.grpc.pb.h"
#include "proto/wire.h"
#include "tests/support/daemon.h"
#include "tests/support/eventually.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<StatusCode>(status.error_code()), status.error_message()};
}

v1::Request Parse(const std::string& text) {
  v1::Request request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request)) << text;
  return request;
}

// y += 2 x and y as a result, for the 1 x 1 buffers 1 and 2, packed by hand as graph.proto says.
v1::TaskBatch AxpyBatch() {
  v1::TaskBatch batch;
  batch.add_names("axpy");
  batch.add_names("y");
  batch.set_code({1, 0, 0, 0, 2, 0, 1, 0, 0, 1, 1, 0, 0, 2, 0, 0, 1, 1, 0, 1, 1, 4,  // The task.
                  3, 0, 0, 1, 2, 0, 0, 1, 1, 0});
  return batch;
}

class ProtocolTest : public testing::Test {
 protected:
  void SetUp() override {
    // Never undone: when gRPC stops with its last channel, it may wait ten seconds for a poller.
    grpc_init();
    ASSERT_OK_AND_ASSIGN(daemon_, Daemon::Start({"--devices", "cpu"}));
    channel_ = grpc::CreateChannel(daemon_->address(), grpc::InsecureChannelCredentials());
  }

  void Open(uint32_t expiry_seconds = 600) {
    grpc::ClientContext context;
    v1::OpenJobRequest request;
    request.set_expiry_seconds(expiry_seconds);
    ASSERT_OK(FromGrpc(v1::Hetd::Stub(channel_).OpenJob(&context, request, &job_)));
  }

  // The call's failure or the operation's. A request with no sequence number gets the next.
  absl::StatusOr<v1::Response> Call(v1::Request request) {
    request.set_job(job_.job());
    if (request.sequence() == 0) request.set_sequence(++sequence_);
    grpc::ClientContext context;
    v1::Response response;
    HETD_RETURN_IF_ERROR(FromGrpc(v1::Hetd::Stub(channel_).Call(&context, request, &response)));
    HETD_RETURN_IF_ERROR(wire::ToStatus(response.error()));
    return response;
  }
  absl::StatusOr<v1::Response> Call(const char* text) { return Call(Parse(text)); }

  absl::StatusOr<Descriptor> Fetch(const Descriptor& socket, uint64_t segment) const {
    v1::DescriptorRequest request;
    request.set_job(job_.job());
    request.set_segment(segment);
    HETD_RETURN_IF_ERROR(SendSome(socket.get(), request.SerializeAsString()).status());
    std::array<char, 1024> packet{};
    std::vector<Descriptor> passed;
    HETD_ASSIGN_OR_RETURN(const size_t size,
                          ReceiveSome(socket.get(), absl::MakeSpan(packet), &passed));
    v1::DescriptorReply reply;
    EXPECT_TRUE(reply.ParseFromArray(packet.data(), static_cast<int>(size)));
    HETD_RETURN_IF_ERROR(wire::ToStatus(reply.error()));
    return passed.empty() ? Descriptor() : std::move(passed.front());
  }
  absl::StatusOr<Descriptor> ConnectForDescriptors() const {
    return ConnectToUnixSocket(wire::DescriptorSocketPath(daemon_->socket_path()), SOCK_SEQPACKET);
  }

  // One message each way, for services whose stubs are not built here.
  std::string RawCall(const std::string& method, const std::string& request) const {
    grpc::ClientContext context;
    grpc::CompletionQueue queue;
    const grpc::Slice slice(request);
    grpc::ByteBuffer reply;
    grpc::Status status;
    const auto call =
        grpc::GenericStub(channel_).PrepareUnaryCall(&context, method, {&slice, 1}, &queue);
    call->StartCall();
    call->Finish(&reply, &status, &reply);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    EXPECT_OK(FromGrpc(status));
    grpc::Slice bytes;
    EXPECT_OK(FromGrpc(reply.DumpToSingleSlice(&bytes)));
    return {bytes.begin(), bytes.end()};
  }

  void AwaitExecutorsEnd() const {
    ASSERT_TRUE(Eventually([this] { return kill(job_.executor_pid(), 0) != 0; }));
  }

  static constexpr const char* kTwoNumbers =
      "create_buffers { spec { type: ELEMENT_TYPE_F64 rows: 1 cols: 1 } count: 2 }";

  std::unique_ptr<Daemon> daemon_;
  std::shared_ptr<grpc::Channel> channel_;
  v1::OpenJobResponse job_;
  uint64_t sequence_ = 0;
};

TEST_F(ProtocolTest, ServesHealthAndReflection) {
  EXPECT_EQ(RawCall("/grpc.health.v1.Health/Check", ""), "\x08\x01");  // status: SERVING
  EXPECT_EQ(RawCall("/grpc.health.v1.Health/Check", "\x0a\x0chetd.v1.Hetd"), "\x08\x01");
  EXPECT_THAT(RawCall("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
                      "\x3a\x01*"),  // list_services
              HasSubstr("hetd.v1.Hetd"));
}

TEST_F(ProtocolTest, AWholeJobInUnaryCallsOverSeveralConnections) {
  Open();
  ASSERT_OK_AND_ASSIGN(const v1::Response created, Call(kTwoNumbers));
  const v1::Placement& x = created.buffers().placements(0);
  ASSERT_OK_AND_ASSIGN(const Descriptor socket, ConnectForDescriptors());
  EXPECT_THAT(Fetch(socket, 99), FailsWith(StatusCode::kNotFound, "no segment 99"));
  ASSERT_OK_AND_ASSIGN(const Descriptor memory, Fetch(socket, x.segment()));
  ASSERT_OK_AND_ASSIGN(const Mapping mapping, Mapping::Shared(memory.get(), x.segment_bytes(),
                                                              Mapping::Protection::kReadWrite));
  ASSERT_OK(Call("open_view { tile { buffer: 1 rows: 1 cols: 1 } access: ACCESS_WRITE }"));
  *reinterpret_cast<double*>(mapping.data() + x.offset()) = 21;
  ASSERT_OK(Call("close_view { view: 2 }"));

  v1::Request submit = Parse("sequence: 4");
  submit.mutable_submit()->set_batch(AxpyBatch().SerializeAsString());
  ASSERT_OK(Call(submit));
  // As after a lost connection: the repeat must not add again.
  channel_ = grpc::CreateInsecureChannelFromFd(
      "hetd",
      ConnectToUnixSocket(daemon_->socket_path(), SOCK_STREAM | SOCK_NONBLOCK).value().Release());
  ASSERT_OK(Call(submit));
  sequence_ = 4;
  ASSERT_OK_AND_ASSIGN(const v1::Response waited, Call("wait { run: 4 }"));
  EXPECT_TRUE(waited.run().done());
  EXPECT_EQ(waited.run().results(0).value().real(), 42);
  ASSERT_OK(Call("open_view { tile { buffer: 2 rows: 1 cols: 1 } access: ACCESS_READ }"));
  EXPECT_EQ(*reinterpret_cast<double*>(mapping.data() + created.buffers().placements(1).offset()),
            42);

  EXPECT_THAT(Call("wait { run: 77 }"), FailsWith(StatusCode::kNotFound, "no run 77"));
  EXPECT_THAT(Call(""), FailsWith(StatusCode::kUnimplemented, "no operation"));
  EXPECT_OK(Call("close_job {}"));
  EXPECT_THAT(Call("keep_alive {}"), FailsWith(StatusCode::kCancelled, "closed"));
}

// A client that knows the protocol's documents and nothing of how a matrix or a lattice is stored.
class PlainClientTest : public ProtocolTest {
 protected:
  struct Array {
    v1::Placement placement;
    uint64_t rows = 0, cols = 0;
  };

  void SetUp() override {
    ProtocolTest::SetUp();
    Open();
    ASSERT_OK_AND_ASSIGN(socket_, ConnectForDescriptors());
  }

  Array Create(const char* type, uint64_t rows, uint64_t cols, bool is_scratch = false) {
    const std::string text =
        absl::StrCat("create_buffers { spec { type: ELEMENT_TYPE_", type, " rows: ", rows,
                     " cols: ", cols, " scratch: ", is_scratch, " } }");
    return {Call(Parse(text)).value().buffers().placements(0), rows, cols};
  }

  // Calls use(first element) within a view.
  template <typename T>
  void View(const Array& array, const auto& use) {
    const v1::Placement& at = array.placement;
    ASSERT_OK_AND_ASSIGN(const Descriptor memory, Fetch(socket_, at.segment()));
    ASSERT_OK_AND_ASSIGN(const Mapping mapping, Mapping::Shared(memory.get(), at.segment_bytes(),
                                                                Mapping::Protection::kReadWrite));
    ASSERT_OK(Call(
        Parse(absl::StrCat("open_view { access: ACCESS_READ_WRITE tile { buffer: ", at.buffer(),
                           " rows: ", array.rows, " cols: ", array.cols, " } }"))));
    use(reinterpret_cast<T*>(mapping.data() + at.offset()));
    ASSERT_OK(Call(Parse(absl::StrCat("close_view { view: ", sequence_, " }"))));
  }

  template <typename T>
  Array Column(const char* type, const std::vector<T>& values) {
    Array array = Create(type, values.size(), 1);
    View<T>(array, [&](T* elements) { std::ranges::copy(values, elements); });
    return array;
  }

  // Runs one step, packed as graph.proto says.
  v1::RunReport Submit(const char* name, const std::vector<Array>& tiles,
                       const std::vector<std::variant<int, double>>& scalars) {
    v1::TaskBatch batch;
    batch.add_names(name);
    {
      google::protobuf::io::StringOutputStream stream(batch.mutable_code());
      google::protobuf::io::CodedOutputStream code(&stream);
      const auto put = [&](std::initializer_list<uint64_t> numbers) {
        for (const uint64_t number : numbers) code.WriteVarint64(number);
      };
      put({1, 0, 0, 0, tiles.size()});
      for (const auto& [at, rows, cols] : tiles) put({0, at.buffer(), 0, 0, rows, cols, 0});
      put({scalars.size()});
      for (const auto& scalar : scalars) {
        if (const int* integer = std::get_if<int>(&scalar)) {
          put({1, static_cast<uint64_t>(*integer < 0 ? -2 * *integer - 1 : 2 * *integer)});
        } else {
          put({0});
          code.WriteLittleEndian64(std::bit_cast<uint64_t>(std::get<double>(scalar)));
        }
      }
    }
    v1::Request submit = Parse("submit { wait: true }");
    submit.mutable_submit()->set_batch(batch.SerializeAsString());
    const absl::StatusOr<v1::Response> response = Call(submit);
    EXPECT_OK(response);
    return response.value_or(v1::Response()).run();
  }

  // The same for a step that must succeed. It returns the integer results.
  std::map<std::string, int64_t> Do(const char* name, const std::vector<Array>& tiles,
                                    const std::vector<std::variant<int, double>>& scalars) {
    const v1::RunReport report = Submit(name, tiles, scalars);
    EXPECT_FALSE(report.has_failure()) << report.DebugString();
    std::map<std::string, int64_t> results;
    for (const v1::NamedScalar& result : report.results()) {
      results[result.name()] = result.value().integer();
    }
    return results;
  }

  Descriptor socket_;  // The job ends when it is closed.
};

TEST_F(PlainClientTest, AMaskOfASlitGivesPoiseuillesFlow) {
  constexpr int kWidth = 3, kHeight = 10;
  constexpr double kForce = 1e-6, kTau = 1, kViscosity = (kTau - 0.5) / 3;
  const Array solid = Create("I32", kWidth, kHeight), wall = Create("F64", 15, 1);
  View<int32_t>(solid, [&](int32_t* cells) { std::fill_n(cells, kWidth, 1); });
  View<double>(wall, [](double* surface) { surface[4] = surface[7] = 1; });  // Density; measured.
  const Array geometry = Create("I64", 1, 1, true), lattice = Create("I64", 1, 1, true);
  Do("lbm_geometry", {geometry, wall, solid}, {kWidth, kHeight});
  auto results = Do("lbm_lattice", {lattice, geometry}, {kTau, /*f32=*/0, /*collision=*/1, kForce});
  ASSERT_EQ(results["lbm.fluid_cells"], kWidth * (kHeight - 1));

  const Array populations =
      Create("F64", results["lbm.population_rows"], results["lbm.population_columns"], true);
  const Array clock = Create("I64", 1, 1);
  const Array fields = Create("F64", 3 * kWidth, kHeight), loads = Create("F64", 5, 1);
  Do("lbm_initialise", {lattice, populations, clock}, {});
  Do("lbm_steps", {lattice, populations, clock}, {2000});
  Do("lbm_fields", {lattice, populations, fields}, {});
  Do("lbm_loads", {lattice, clock, loads}, {});
  // The box is periodic, so the solid row makes walls at y = 1 and at y = kHeight.
  View<double>(fields, [&](const double* values) {
    for (int j = 1; j < kHeight; ++j) {
      const double y = j + 0.5, exact = kForce / (2 * kViscosity) * (y - 1) * (kHeight - y);
      EXPECT_NEAR(values[(3 * j + 1) * kWidth], exact, 1e-13) << "in row " << j;
    }
  });
  View<double>(loads, [&](const double* load) {
    EXPECT_NEAR(load[0], kForce * kWidth * (kHeight - 1), 1e-13);
  });
}

TEST_F(PlainClientTest, CsrIsPackedAndSolvedWithTheChecksAndWarningsThatTheSdkGets) {
  // [2 -2; -2 2] is singular.
  const Array a = Create("I64", 1, 1, true), solver = Create("I64", 1, 1, true);
  Do("pack_csr",
     {a, Column<int32_t>("I32", {0, 2, 4}), Column<int32_t>("I32", {0, 1, 1, 0}),
      Column<double>("F64", {2, -2, 2, -2})},
     {/*cols=*/2});
  Do("cg", {a, solver}, {});
  const Array x = Create("F64", 2, 1), outcome = Create("F64", 2, 1);
  const auto solve = [&](double b0, double b1) {
    return Submit("iterative_solve", {solver, Column<double>("F64", {b0, b1}), x, outcome}, {});
  };
  const v1::RunReport solved = solve(12, -12);
  ASSERT_OK(wire::ToStatus(solved.failure().error()));
  View<double>(x, [](const double* values) { EXPECT_NEAR(values[0] - values[1], 6, 1e-12); });
  EXPECT_THAT(solved.warnings(), testing::ElementsAre(HasSubstr("one of many solutions")));
  EXPECT_THAT(wire::ToStatus(solve(12, -11).failure().error()),
              FailsWith(StatusCode::kFailedPrecondition, "b is incompatible with it"));
}

TEST_F(ProtocolTest, AKeptGraphIsRepeatedUntilAnotherTakesItsPlace) {
  Open();
  ASSERT_OK(Call(kTwoNumbers));
  const auto keep = [&](uint64_t number) {
    v1::TaskBatch batch;
    for (const char* name : {"fill", "y", "value"}) batch.add_names(name);
    batch.set_code({1, 0, 0, 0, 1, 0, 2, 0, 0, 1, 1, 0, 1, 2, 2,  // The task, with a parameter.
                    3, 0, 0, 1, 2, 0, 0, 1, 1, 0});
    v1::Request request =
        Parse("submit { wait: true parameters { name: 'value' value { real: 1 } } }");
    request.mutable_submit()->set_batch(batch.SerializeAsString());
    request.mutable_submit()->set_keep_as(number);
    return Call(request).value().is_kept();
  };
  ASSERT_TRUE(keep(5));
  EXPECT_EQ(Call("repeat { graph: 5 values { real: 7 } }").value().run().results(0).value().real(),
            7);
  EXPECT_THAT(Call("repeat { graph: 5 }"),
              FailsWith(StatusCode::kInvalidArgument, "1 parameters, not 0"));
  EXPECT_THAT(Call("repeat { graph: 5 values {} }"),
              FailsWith(StatusCode::kInvalidArgument, "no value"));
  ASSERT_TRUE(keep(5 + wire::kKeptGraphs));
  EXPECT_THAT(Call("repeat { graph: 5 values { real: 7 } }"),
              FailsWith(StatusCode::kNotFound, "no graph is kept as 5"));
}

TEST_F(ProtocolTest, AJobThatNobodyHoldsExpires) {
  Open(/*expiry_seconds=*/1);
  AwaitExecutorsEnd();
  EXPECT_THAT(Call("keep_alive {}"), FailsWith(StatusCode::kDeadlineExceeded, "expired"));
}

TEST_F(ProtocolTest, AJobEndsWithItsProcessEvenIfAChildKeepsTheSocket) {
  Open();
  const std::string path = wire::DescriptorSocketPath(daemon_->socket_path());
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  // The child connects a socket that this process goes on holding.
  const Descriptor shared(socket(AF_UNIX, SOCK_SEQPACKET, 0));
  const pid_t owner = fork();
  if (owner == 0) {
    if (connect(shared.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0)
      raise(SIGSTOP);
    _exit(1);
  }
  waitpid(owner, nullptr, WUNTRACED);
  EXPECT_OK(Fetch(shared, 0));
  kill(owner, SIGKILL);
  waitpid(owner, nullptr, 0);
  AwaitExecutorsEnd();
  EXPECT_THAT(Call("keep_alive {}"), FailsWith(StatusCode::kCancelled, "client has gone"));
}

TEST_F(ProtocolTest, ACancelledJobEndsThoughItsClientReadsNothing) {
  Open();
  v1::Hetd::Stub stub(channel_);
  grpc::ClientContext streaming;
  const auto stream = stub.Stream(&streaming);
  std::atomic<uint64_t> sent = 0;
  const std::jthread writer([&] {
    v1::Request request = Parse("wait { run: 999 }");
    request.set_job(job_.job());
    do {
      request.set_sequence(++sent);
    } while (sent < 10'000'000 && stream->Write(request));
  });
  for (uint64_t seen = 0; seen == 0 || seen != sent; absl::SleepFor(absl::Milliseconds(300)))
    seen = sent;

  grpc::ClientContext context;
  v1::CancelJobRequest cancel;
  cancel.set_job(job_.job());
  v1::JobStatus status;
  EXPECT_OK(FromGrpc(stub.CancelJob(&context, cancel, &status)));
  AwaitExecutorsEnd();  // It is reaped by the thread that was blocked.
  streaming.TryCancel();
}

TEST_F(ProtocolTest, AnotherUserCannotUseAJobEvenWithItsId) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can connect as another user";
  Open();
  ASSERT_OK(Call(kTwoNumbers));
  chmod(std::filesystem::path(daemon_->socket_path()).parent_path().c_str(), 0755);
  absl::StatusOr<Descriptor> calls, descriptors;
  std::thread([&] {
    constexpr uid_t kNobody = 65534;
    syscall(SYS_setresuid, -1, kNobody, -1);  // Unlike libc's, this changes one thread.
    calls = ConnectToUnixSocket(daemon_->socket_path(), SOCK_STREAM | SOCK_NONBLOCK);
    descriptors = ConnectForDescriptors();
  }).join();
  ASSERT_OK(calls);
  ASSERT_OK(descriptors);
  EXPECT_THAT(Fetch(*descriptors, 1), FailsWith(StatusCode::kNotFound, "no such job"));
  const auto own =
      std::exchange(channel_, grpc::CreateInsecureChannelFromFd("hetd", calls->Release()));
  EXPECT_THAT(Call("sequence: 2 close_job {}"), FailsWith(StatusCode::kNotFound, "no such job"));
  channel_ = own;
  EXPECT_OK(Call("keep_alive {}"));
}

TEST_F(ProtocolTest, TheExecutorIsSandboxedAndTheDaemonLoadsNoDriver) {
  Open();
  EXPECT_THAT(ReadFile(absl::StrCat("/proc/", job_.executor_pid(), "/status")),
              AllOf(HasSubstr("Seccomp:\t2"), HasSubstr("NoNewPrivs:\t1")));
  EXPECT_THAT(ReadFile(absl::StrCat("/proc/", daemon_->pid(), "/maps")),
              Not(AnyOf(HasSubstr("blas"), HasSubstr("OpenCL"), HasSubstr("hwloc"))));
}

TEST_F(ProtocolTest, DamagedBatchesAreRefusedAndHarmNothing) {
  Open();
  ASSERT_OK(Call(kTwoNumbers));
  v1::TaskBatch sound = AxpyBatch();
  *sound.add_bodies()->add_batches() = AxpyBatch();
  sound.mutable_code()->append(
      {2, 0, 1, 0, 0, 3, 1, 2, 0, 0, 1, 1, 0, 1, 2});  // A loop after step 0.
  sound.add_awaited(0);

  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string bytes = sound.SerializeAsString();
    for (int edits = trial % 3; edits > 0; --edits) {
      bytes[random() % bytes.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 4 : 128));
    }
    v1::Request request;
    request.mutable_submit()->set_batch(bytes);
    request.mutable_submit()->set_wait(true);
    const absl::Status status = Call(request).status();
    ASSERT_TRUE(status.ok() ||
                (trial % 3 > 0 && (absl::IsInvalidArgument(status) || absl::IsNotFound(status) ||
                                   absl::IsOutOfRange(status))))
        << status;
    refused += status.ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(ProtocolTest, ASecondDaemonIsRefusedAndADeadOnesSocketIsTakenOver) {
  const TemporaryDirectory state;
  const std::vector<std::string> second = {ProgramPath("hetd"),
                                           "--socket",
                                           daemon_->socket_path(),
                                           "--state",
                                           state / "s",
                                           "--idle-exit",
                                           "1",
                                           "--devices",
                                           "cpu"};
  const ProgramResult refused = RunProgram(second);
  EXPECT_EQ(refused.exit_code, 1);
  EXPECT_THAT(refused.err, HasSubstr("another hetd is serving"));
  Open();

  daemon_->process().Signal(SIGKILL);
  daemon_->process().Wait();
  EXPECT_EQ(RunProgram(second).exit_code, 0);
  EXPECT_FALSE(std::filesystem::exists(daemon_->socket_path()));
}

TEST(ConfigurationTest, TheFileSetsFlagsAndMistakesAreNamed) {
  const TemporaryDirectory folder;
  const auto start = [&](const std::string& text) {
    WriteFile(folder / "hetd.toml", text);
    return Daemon::Start({"--config", folder / "hetd.toml"});
  };
  ASSERT_OK_AND_ASSIGN(
      const auto daemon,
      start("\xEF\xBB\xBF# Mine\r\ndevices = ['cpu', 'cuda']\r\nmemory_limit = '1GiB'"));
  EXPECT_THAT(daemon->log(), HasSubstr("backend=hip reason=\"the daemon"));
  EXPECT_EQ(daemon->Stop(), 0);
  EXPECT_THAT(start("devices = [").status().ToString(), HasSubstr("line 1"));
  EXPECT_THAT(start("device = 'cpu'").status().ToString(), HasSubstr("1: device is no setting"));
  EXPECT_THAT(start("memory_limit = -1").status().ToString(), HasSubstr("-1 is not a whole"));
  EXPECT_OK(start("detach = false\ndevices = 'cpu'"));
  EXPECT_THAT(start("devices = 'cpu'\nblas_library = 'libnone.so'").status().ToString(),
              HasSubstr("libnone.so"));
}

}  // namespace
}  // namespace hetd::test
