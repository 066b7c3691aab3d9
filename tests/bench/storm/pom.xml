<!-- Only names Storm's jars. `src/storm.rs` fetches them, and compiles the topologies beside this file. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>arashi</groupId>
  <artifactId>bench-storm</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>storm-server</artifactId>
      <version>${storm.version}</version>
    </dependency>
  </dependencies>
</project>
