"""A Hadoop cluster as a guarded site has it: Kerberos everywhere, HTTPS only, two ResourceManagers."""

import os
import subprocess
from xml.etree import ElementTree

import pyspark

from deploy.yarn import sites
from deploy.yarn.cluster import Cluster, free_ports, java_home, wait_until

REALM = "RAFTLINE.TEST"
PASSWORD = "only-for-tests"
RM_SERVICES = ("address", "scheduler.address", "resource-tracker.address", "admin.address")


class SecureYarn:
    """Raftline is `etl` there, an ordinary user."""

    def __init__(self, folder):
        self.folder = folder
        self.first, self.second = Cluster(folder / "rm1"), Cluster(folder / "rm2")
        self.kdc = None
        self.java_env = {
            "KRB5_CONFIG": f"{folder}/krb5.conf",
            "JAVA_TOOL_OPTIONS": " ".join(
                [*sites.QUICK_JVM, f"-Djava.security.krb5.conf={folder}/krb5.conf"]
            ),
        }
        self.env = self.java_env | {
            "HADOOP_CONF_DIR": str(self.first.conf),
            "SSL_CERT_FILE": f"{folder}/server.pem",
            "KRB5PRINCIPAL": f"etl@{REALM}",
            "KRB5KEYTAB": f"{folder}/etl.keytab",
            "SPARK_LOCAL_IP": "127.0.0.1",
        }

    def start(self):
        self._start_kdc()
        self._make_certificate()
        self._configure()
        self.first.format()
        for daemon in ("namenode", "datanode", "resourcemanager", "nodemanager"):
            self.first.launch(daemon)
        self.second.launch("resourcemanager")
        self._await_log(self.first, "datanode", "successfully registered with NN")
        for cluster in (self.first, self.second):
            self._await_log(cluster, "resourcemanager", "Web app cluster started")
        self._admin("fs.FsShell", "-chmod", "1777", "/")

    def stop(self):
        self.first.down()
        self.second.down()
        if self.kdc:
            self.kdc.kill()
            self.kdc.wait()

    def make_active(self, name):
        self._admin("yarn.client.cli.RMAdminCLI", "-transitionToActive", "--forceactive", name)

    def _admin(self, tool, *arguments):
        login = {"KRB5PRINCIPAL": f"hadoop/localhost@{REALM}", "KRB5KEYTAB": f"{self.folder}/hadoop.keytab"}
        libraries = f"{self.first.conf}:{pyspark.__path__[0]}/jars/*"
        command = [java_home() / "bin/java", "-cp", libraries, f"org.apache.hadoop.{tool}", *arguments]
        subprocess.run(command, env=os.environ | self.java_env | login, check=True, timeout=120)

    def _await_log(self, cluster, daemon, text):
        log = cluster.folder / "logs" / f"{daemon}.log"
        wait_until(lambda: text in log.read_text() or not cluster.pid(daemon), f"see {log}")
        assert cluster.pid(daemon), log.read_text()[-3000:]

    def _start_kdc(self):
        [port] = free_ports(1)
        (self.folder / "krb5.conf").write_text(f"""\
[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
{REALM} = {{
  kdc = 127.0.0.1:{port}
}}
""")
        (self.folder / "kdc.conf").write_text(f"""\
[realms]
{REALM} = {{
  kdc_listen = 127.0.0.1:{port}
  kdc_tcp_listen = 127.0.0.1:{port}
  database_name = {self.folder}/principals
  key_stash_file = {self.folder}/stash
}}
""")
        env = self.java_env | {"KRB5_KDC_PROFILE": f"{self.folder}/kdc.conf"}
        env["PATH"] = f"{os.environ['PATH']}:/usr/sbin"
        subprocess.run(["kdb5_util", "create", "-s", "-P", PASSWORD], env=env, check=True)
        for name, keytab in (("hadoop/localhost", "hadoop"), ("HTTP/localhost", "hadoop"), ("etl", "etl")):
            for query in (f"addprinc -randkey {name}", f"ktadd -k {self.folder}/{keytab}.keytab {name}"):
                subprocess.run(["kadmin.local", "-q", query], env=env, check=True, capture_output=True)
        self.kdc = subprocess.Popen(["krb5kdc", "-n"], env=env)

    def _make_certificate(self):
        keytool = [java_home() / "bin/keytool", "-keystore", "server.p12", "-storepass", PASSWORD]
        subject = ["-dname", "CN=localhost", "-ext", "san=dns:localhost", "-ext", "bc=ca:true"]
        for step in (
            ["-genkeypair", "-keyalg", "EC", *subject],
            ["-exportcert", "-rfc", "-file", "server.pem"],
        ):
            subprocess.run([*keytool, *step], cwd=self.folder, check=True, capture_output=True)

    def _configure(self):
        shared = self._security() | self._two_resource_managers()
        for cluster, name in ((self.first, "rm1"), (self.second, "rm2")):
            cluster.configure()
            cluster.environment |= self.java_env
            own = {}
            for file in ("core-site.xml", "hdfs-site.xml", "yarn-site.xml"):
                for entry in ElementTree.parse(cluster.conf / file).getroot():
                    # Kerberos and certificates go by host name.
                    own[entry.findtext("name")] = entry.findtext("value").replace("127.0.0.1", "localhost")
                (cluster.conf / file).unlink()
            own |= {
                "dfs.namenode.https-address": own["dfs.namenode.http-address"],
                "dfs.datanode.https.address": own["dfs.datanode.http.address"],
                "yarn.nodemanager.webapp.https.address": own["yarn.nodemanager.webapp.address"],
                "yarn.resourcemanager.ha.id": name,
            }
            for file in ("core-site.xml", "hdfs-site.xml", "yarn-site.xml"):
                sites.write_site(cluster.conf / file, own | shared)
            store = {"location": self.folder / "server.p12", "password": PASSWORD, "type": "pkcs12"}
            for side in ("server", "client"):
                stores = {f"ssl.{side}.{k}store.{n}": v for k in ("key", "trust") for n, v in store.items()}
                sites.write_site(cluster.conf / f"ssl-{side}.xml", stores)

    def _security(self):
        service, web = f"hadoop/localhost@{REALM}", f"HTTP/localhost@{REALM}"
        keytab = self.folder / "hadoop.keytab"
        (self.folder / "cookie-secret").write_text(PASSWORD)
        properties = {
            "hadoop.security.authentication": "kerberos",
            "hadoop.security.token.service.use_ip": "false",
            "hadoop.http.filter.initializers": "org.apache.hadoop.security.AuthenticationFilterInitializer",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": web,
            "hadoop.http.authentication.kerberos.keytab": keytab,
            "hadoop.http.authentication.signature.secret.file": self.folder / "cookie-secret",
            "dfs.web.authentication.kerberos.principal": web,
            "dfs.web.authentication.kerberos.keytab": keytab,
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "authentication",
            "dfs.http.policy": "HTTPS_ONLY",
            "yarn.http.policy": "HTTPS_ONLY",
            # Ids must then be reserved over RPC.
            "yarn.webapp.enable-rest-app-submissions": "false",
            "yarn.nodemanager.admin-env.JAVA_TOOL_OPTIONS": self.java_env["JAVA_TOOL_OPTIONS"],
        }
        for daemon in ("namenode", "datanode"):
            properties |= {f"dfs.{daemon}.kerberos.principal": service, f"dfs.{daemon}.keytab.file": keytab}
        for daemon in ("resourcemanager", "nodemanager"):
            properties |= {f"yarn.{daemon}.principal": service, f"yarn.{daemon}.keytab": keytab}
        return properties

    def _two_resource_managers(self):
        properties = {
            "cluster-id": "secure",
            "ha.enabled": "true",
            "ha.rm-ids": "rm1,rm2",
            "ha.automatic-failover.enabled": "false",
            "recovery.enabled": "true",
            "fs.state-store.uri": (self.folder / "rm-state").as_uri(),
            "work-preserving-recovery.scheduling-wait-ms": 0,
        }
        ports = iter(free_ports(2 * (len(RM_SERVICES) + 1)))
        for name in ("rm1", "rm2"):
            for service in (*RM_SERVICES, "webapp.https.address"):
                properties[f"{service}.{name}"] = f"localhost:{next(ports)}"
            properties[f"hostname.{name}"] = "localhost"
        return {f"yarn.resourcemanager.{name}": value for name, value in properties.items()}
